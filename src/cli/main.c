#include "cli/command.h"
#include "os/file/descriptor.h"

int main(int argc, char **argv)
{
    descriptors_trust();
    return command_main(argc, argv);
}
