#include "cli/command.h"
#include "cli/process.h"
#include "os/file/descriptor.h"

int main(int argc, char **argv)
{
    descriptors_trust();
    process_survive_truncated_files();
    process_write_whole_lines();
    return process_run_with_stack(command_main, argc, argv);
}
