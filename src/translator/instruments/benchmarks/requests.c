/* Benchmarks that are stretches between Callgrind's requests. A stretch gets its name only from the
 * dump that ends it.
 *
 * There are no options to say whether Callgrind would count from the start. So a program's first
 * request to start, or to toggle collection, is taken to mean that it would not. */
#include "translator/core/arch.h"
#include "translator/core/dispatch.h"
#include "translator/core/instrument.h"
#include "translator/core/request.h"
#include "translator/instruments/benchmarks/spans.h"
#include "translator/instruments/client_requests.h"

#define CODSPEED_METADATA "Metadata: " /* begins the label of a dump that is no benchmark */

static struct stretches {
    uint64_t label; /* of the present one, or 0 before the first request */
    bool is_stopped, is_toggled_off;
    bool has_switched, has_toggled, has_dumped;
} stretches;

static uint32_t tls_served; /* the request that the thread is to pass once more, doing nothing */

static bool start(void)
{
    tls_served = tls_allocate(sizeof(uint64_t));
    return arena->benchmarks.are_wanted;
}

static void apply(const struct thread *thread)
{
    for (size_t i = spans.list.count; i--;)
        if (spans.list.items[i].kind == SPAN_STRETCH)
            spans_remove(&spans.list.items[i]);
    if (stretches.is_stopped || stretches.is_toggled_off)
        return;
    /* Callgrind dumps at exit too, which is the benchmark of a program that only starts and stops.
     */
    if ((stretches.has_switched || stretches.has_toggled) && !stretches.has_dumped &&
        !label_at(stretches.label)->name_offset)
        label_set_name(stretches.label, "(collected)");
    spans_add(thread, (struct span){SPAN_STRETCH, stretches.label, thread});
}

static void begin_stretch(void)
{
    stretches.label = label_create_unnamed();
    label_at(stretches.label)->calls = 1;
}

static void discard_stretch(void)
{
    label_at(stretches.label)->name_offset = 0;
    begin_stretch();
}

static void dump(const struct thread *thread, uint64_t text)
{
    char *name = thread->slab->request.path;
    if (!text || copy_string_checked(name, (const char *)text, MAX_PATH_SIZE) <= 0)
        copy_text(name, MAX_PATH_SIZE, "(dump)");
    if (has_prefix(name, CODSPEED_METADATA)) {
        discard_stretch();
        return;
    }
    stretches.has_dumped = true;
    label_set_name(stretches.label, name);
    begin_stretch();
}

static void set_switch(bool *is_off, bool *has_been_used, bool turns_on)
{
    if (!EXCHANGE(*has_been_used, true) && turns_on)
        discard_stretch();
    *is_off = !turns_on;
}

static void obey(const struct thread *thread, uint64_t number, uint64_t argument)
{
    HOLD_IMAGE_LOCK;
    switch (number) {
    case CALLGRIND_DUMP:
    case CALLGRIND_DUMP_WITH_LABEL:
        dump(thread, number == CALLGRIND_DUMP ? 0 : argument);
        break;
    case CALLGRIND_ZERO:
        discard_stretch();
        break;
    case CALLGRIND_TOGGLE:
        set_switch(&stretches.is_toggled_off, &stretches.has_toggled,
                   stretches.is_toggled_off || !stretches.has_toggled);
        break;
    default:
        set_switch(&stretches.is_stopped, &stretches.has_switched,
                   number == CALLGRIND_START || number == CACHEGRIND_START);
    }
    apply(thread);
}

static uint64_t begin_first_stretch(void)
{
    HOLD_IMAGE_LOCK;
    if (stretches.label)
        return 0;
    begin_stretch();
    return account_find(0, stretches.label);
}

/* CodSpeed's integrations make no request unless they find Valgrind. Other libraries would take
 * slow paths if they did, so only a file that has a request to dump is told so. */
static bool has_dumps(uint64_t address)
{
    static const char *asked_path;
    static bool answer;
    HOLD_IMAGE_LOCK;
    const struct mapping *mapping = mapping_at(address);
    if (!mapping || !mapping->path)
        return false;
    if (EXCHANGE(asked_path, mapping->path) != mapping->path)
        answer = request_about_mapping(mapping, REQUEST_HAS_DUMPS)->is_selected;
    return answer;
}

/* The request's own instructions then run as they do natively, so the whole count stays exact. */
static const void *serve(struct thread *thread, const struct exit *exit)
{
    uint64_t *served = tls_word(thread, tls_served), address = exit->address, words[2];
    if (*served == address) {
        *served = thread->has_signal ? address : 0;
        return dispatch_after(thread, exit);
    }
    bool is_readable = client_request_take(thread, words);
    thread->registers[REGISTER_PC] = (greg_t)(*served = address);
    if (is_readable && words[0] == RUNNING_ON_VALGRIND && has_dumps(address))
        client_request_answer(thread, 1);
    if (is_readable && ((words[0] >= CALLGRIND_DUMP && words[0] <= CALLGRIND_STOP) ||
                        words[0] == CACHEGRIND_START || words[0] == CACHEGRIND_STOP)) {
        uint64_t first = begin_first_stretch();
        if (first)
            account_switch_from_start(thread, first);
        obey(thread, words[0], words[1]);
        spans_apply(thread);
    }
    return dispatch_address(thread);
}

static void block(struct translation *translation)
{
    if (client_request_is_first(translation))
        emit_exit(translation, serve);
}

static void thread_started(struct thread *thread, enum thread_origin origin)
{
    *tls_word(thread, tls_served) = 0;
    if (origin == ORIGIN_FORK)
        stretches.label = 0;
}

const struct instrument benchmark_requests = {
    start,
    .needs_paths = true,
    .begins_block = client_request_begins_block,
    .begins_trace = client_request_is_first,
    .block = block,
    .thread_started = thread_started,
};
