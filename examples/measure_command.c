/* Counts a command's instructions exactly, and works out the share of them that read memory.
 *
 *     cc measure_command.c $(pkg-config --cflags --libs tallyho-tools) && ./a.out ls / */
#include <tallyho/tools.h>

int main(int argc, char **argv)
{
    (void)argc;
    tly_measure_options options = {.size = sizeof options,
                                   .events = "instructions,loads",
                                   .metrics = "load_share=loads/instructions",
                                   .is_exact = 1};
    tly_error error;
    tly_measurement *measurement = tly_measure(argv + 1, &options, &error);
    if (!measurement) {
        fprintf(stderr, "%s\n%s\n", error.message, error.hint);
        return 125;
    }

    const tly_result *result;
    for (size_t i = 0; (result = tly_measurement_result_at(measurement, i)); i++) {
        if (result->count.status == TLY_COUNTED)
            printf("%s: %.*f\n", result->count.event, result->is_metric ? 3 : 0, result->value);
        else
            printf("%s has no value: %s\n", result->count.event, result->count.reason);
    }

    int status = tly_measurement_exit_status(measurement);
    tly_measurement_close(measurement);
    return status;
}
