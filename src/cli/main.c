#include "cli/command.h"
#include "cli/process.h"

int main(int argc, char **argv)
{
    return process_run_main(command_main, argc, argv);
}
