/* Lists of events, as -e takes them, through to what `encode` prints. */
#include "fuzz/fuzz.h"

#include "base/text.h"
#include "catalog/catalog.h"
#include "event/vendor.h"
#include "render/machine/encoding.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct catalog catalog = {.folder = "catalog"};
    vendor_allow_other_cpus();
    struct cursor input = cursor_over(bytes, size);
    struct event_lookups lookups = catalog_lookups(&catalog);
    lookups.is_for_show = fuzz_choice(&input) % 2;
    AUTO_FREE char *text = fuzz_text(input);
    fuzz_has_libpfm = text_starts_with(text, "nhm::") || text_starts_with(text, "PERF_");
    AUTO(event_list_free) struct event_list list = {0};
    bool is_accepted = fuzz_accepts(event_list_parse(&list, text, &lookups, &fuzz_error));
    REQUIRE(is_accepted == (list.events.count > 0));

    AUTO(fuzz_expect_json) struct fuzz_output json;
    AUTO(fuzz_expect_anything) struct fuzz_output table;
    fuzz_output_open(&json);
    fuzz_output_open(&table);
    ARRAY_EACH (event, &list.events) {
        if (event->reason)
            continue;
        encoding_write_json(json.file, event, NULL);
        encoding_write_text(table.file, event, NULL);
    }
    return 0;
}
