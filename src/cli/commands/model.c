#include "cli/command.h"
#include "model/model_file.h"

static int run(void *context, char **operands, tly_error *error)
{
    (void)context;
    if (operands[0] && operands[1])
        return FAIL(error, EINVAL, "give at most one model");
    struct named_model model;
    TRY(model_load(&model, operands[0], error));
    model_write(stdout, &model);
    return 0;
}

const struct command model_command = {
    .name = "model",
    .summary = "Print a model of a processor for --simulate, to copy and change",
    .usage = "[host | FILE]",
    .examples = "  tallyho model > my.model\n"
                "  tallyho model host\n",
    .settings_size = 1,
    .failure_status = EXIT_ERROR,
    .run = run,
};
