/* Model files. One that is accepted must be printed as a file that gives the same model. */
#include "fuzz/fuzz.h"

#include "model/model_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct named_model model, again;
    const char *path = fuzz_write_file("scratch/file.model", cursor_over(bytes, size));
    if (!fuzz_accepts(model_load(&model, path, &fuzz_error)))
        return 0;
    AUTO(fuzz_expect_printable) struct fuzz_output printed;
    model_write(fuzz_output_open(&printed), &model);
    fflush(printed.file);
    AUTO_FREE char *text = fuzz_text(cursor_over(printed.text, printed.size));
    REQUIRE(fuzz_accepts(model_parse(&again, text, &fuzz_error)));
    REQUIRE(models_are_same(&model, &again));
    return 0;
}
