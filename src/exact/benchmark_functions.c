#include "exact/benchmark_functions.h"

#include "base/intern.h"
#include "base/text.h"
#include "exact/account.h"
#include "exact/arena.h"
#include "exact/benchmarks.h"
#include "exact/responder.h"
#include "object/object.h"
#include "os/arch/go_prologue.h"

#include <gelf.h>
#include <string.h>

struct listed_functions {
    uint64_t offset; /* in the arena */
    uint32_t count;
    bool is_go;
};

/* A file is read once for each place at which it is mapped. */
struct benchmark_functions {
    struct intern keys, strings;
    ARRAY(struct listed_functions) mappings;
    uint64_t matched_patterns;
};

struct search {
    const struct exact_engine *engine;
    const struct request *request;
    struct object *object;
    bool has_go_harness;
    ARRAY(struct benchmark_function) found;
};

#define GOOGLE "_ZN9benchmark"
#define GOOGLE_LAMBDA GOOGLE "8internal15LambdaBenchmarkI"
#define GO_RUNS "testing.(*B).runN"

static const struct {
    const char *symbol;
    enum benchmark_role role;
} harness_functions[] = {
    {GOOGLE "8internal17FunctionBenchmark3RunERNS_5StateE", ROLE_GOOGLE_RUNS_FUNCTION},
    {GOOGLE "8internal25RegisterBenchmarkInternalEPNS0_9BenchmarkE", ROLE_GOOGLE_REGISTERS},
    {GOOGLE "7Fixture3RunERNS_5StateE", ROLE_GOOGLE_RUNS},
    {GOOGLE "5State16StartKeepRunningEv", ROLE_GOOGLE_BEGINS_LOOP},
    {GOOGLE "5State12ResumeTimingEv", ROLE_RESUMES_LOOP},
    {GOOGLE "5State11PauseTimingEv", ROLE_PAUSES_LOOP},
    {GOOGLE "5State17FinishKeepRunningEv", ROLE_PAUSES_LOOP},
    {GO_RUNS, ROLE_GO_RUNS},
    {"testing.(*B).StartTimer", ROLE_RESUMES_LOOP},
    {"testing.(*B).StopTimer", ROLE_PAUSES_LOOP},
    {"testing.(*B).ResetTimer", ROLE_GO_RESTARTS_LOOP},
    {"runtime.goexit1", ROLE_GO_ENDS_GOROUTINE},
};

/* 0 if there is no room. */
static uint64_t copy_to_arena(const struct exact_engine *engine, const void *bytes, size_t size)
{
    uint64_t offset = arena_take_room(engine->arena, engine->slab_count, size);
    if (offset)
        memcpy((char *)engine->arena + offset, bytes, size);
    return offset;
}

static int add_function(struct search *search, const struct object_symbol *symbol,
                        enum benchmark_role role, const char *name)
{
    const struct request *request = search->request;
    uint64_t offset;
    size_t size;
    const uint8_t *code = object_bytes(search->object, symbol->address, &size);
    if (!code || !object_address_to_offset(search->object, symbol->address, &offset) ||
        offset - request->offset >= request->end - request->start)
        return 0;
    if (object_is_go(search->object))
        offset += go_prologue_length(code, MIN(size, symbol->size));
    struct benchmark_function function = {request->start + offset - request->offset,
                                          copy_to_arena(search->engine, name, strlen(name) + 1),
                                          role};
    return function.name_offset && ARRAY_PUSH(&search->found, function) ? 0 : -ENOMEM;
}

/* A compiler's copies of a function, such as f.isra.0, go by its name and have no file. The name is
 * NULL for what is no function of its own, such as the body of an OpenMP loop, and for Go's
 * benchmarks, which their harness names. */
static struct function_identity identify(struct search *search, const struct object_symbol *symbol)
{
    struct intern *strings = &search->engine->benchmark_functions->strings;
    ssize_t number = object_find_function(search->object, symbol->address);
    const char *own = number < 0 ? NULL : object_function(search->object, number).symbol;
    if (!own || symbol->kind != SYMBOL_FUNCTION || strstr(own, "._omp_fn.") ||
        strstr(own, ".omp_outlined") || (search->has_go_harness && strstr(own, ".Benchmark")))
        return (struct function_identity){0};
    struct function_identity identity = object_function_identity(search->object, number);
    if (!identity.name)
        return identity;
    bool is_copy = !object_is_go(search->object) && strchr(own, '.');
    int length = (int)strcspn(identity.name, is_copy && !strpbrk(identity.name, ":<") ? "." : "");
    identity.name = intern_format(strings, "%.*s", length, identity.name);
    identity.variant = intern_string(strings, *identity.variant == '(' ? identity.variant : "");
    identity.file = is_copy ? NULL : intern_string(strings, identity.file);
    return identity.variant ? identity : (struct function_identity){0};
}

/* A closure or a lambda is a part of the benchmark that it is written in. */
static bool is_inside_match(struct search *search, const struct map *matched, const char *name)
{
    const char *end = strstr(name, "::{");
    if (!end)
        return false;
    int length = (int)MIN((size_t)(end - name), strcspn(name, "("));
    return map_find(matched, (uintptr_t)intern_format(&search->engine->benchmark_functions->strings,
                                                      "%.*s", length, name));
}

/* Notes the text for the key. Returns whether the key has had another. */
static bool differs(struct map *texts, uint64_t key, const char *text)
{
    uint64_t *known = map_upsert(texts, key);
    if (known)
        *known = !*known || *known == (uintptr_t)text ? (uintptr_t)text : UINT64_MAX;
    return known && *known == UINT64_MAX;
}

/* Overloads get their parameters, and static functions of one name their files. */
static int add_matches(struct search *search, const symbol_list *matches)
{
    AUTO(map_free) struct map variants = {0};
    AUTO(map_free) struct map files = {0};
    for (int pass = 0; pass < 2; pass++)
        ARRAY_EACH (symbol, matches) {
            struct function_identity is = identify(search, symbol);
            if (!is.name || (pass && is_inside_match(search, &variants, is.name)))
                continue;
            bool has_variant = differs(&variants, (uintptr_t)is.name, is.variant);
            bool has_file = is.file && differs(&files, (uintptr_t)is.name, is.file) && *is.file;
            if (pass)
                TRY(add_function(search, symbol, ROLE_BENCHMARK,
                                 FORMATTED("%s%s%s%s%s", is.name, has_variant ? is.variant : "",
                                           has_file ? " (" : "", has_file ? is.file : "",
                                           has_file ? ")" : "")));
        }
    return 0;
}

/* For symbols that go on with types. */
static int add_family(struct search *search, const char *start, const char *rest,
                      enum benchmark_role role)
{
    AUTO(array_free) symbol_list family = {0};
    if (object_mentions(search->object, start))
        TRY(object_match_functions(search->object, FORMATTED("%s%s", start, rest), &family));
    ARRAY_EACH (symbol, &family)
        TRY(add_function(search, symbol, role, ""));
    return 0;
}

/* They come last, so that one that a pattern has matched too keeps its role. */
static int add_harness(struct search *search)
{
    struct object *object = search->object;
    bool has_go = search->has_go_harness || (search->found.count && object_is_go(object));
    if (!has_go && !object_mentions(object, GOOGLE))
        return 0;
    struct object_symbol symbol;
    for (size_t i = 0; i < LENGTH_OF(harness_functions); i++)
        if (object_own_symbol(object, harness_functions[i].symbol, &symbol))
            TRY(add_function(search, &symbol, harness_functions[i].role, ""));
    TRY(add_family(search, GOOGLE_LAMBDA, "*E3RunE*", ROLE_GOOGLE_RUNS));
    TRY(add_family(search, GOOGLE "5State13SkipWithErrorE", "*", ROLE_SKIPS_LOOP));
    return add_family(search, GOOGLE "5State15SkipWithMessageE", "*", ROLE_SKIPS_LOOP);
}

static int search_object(struct search *search)
{
    AUTO(array_free) symbol_list matches = {0};
    const struct exact_options *options = &search->engine->options;
    search->has_go_harness = object_is_go(search->object) &&
                             object_own_symbol(search->object, GO_RUNS, &(struct object_symbol){0});
    for (size_t i = 0; i < options->benchmark_pattern_count; i++) {
        size_t earlier = matches.count;
        TRY(object_match_functions(search->object, options->benchmark_patterns[i], &matches));
        if (matches.count > earlier)
            search->engine->benchmark_functions->matched_patterns |= pattern_bit(i);
    }
    TRY(add_matches(search, &matches));
    return add_harness(search);
}

static struct object *open_mapped(const struct request *request, const char *path)
{
    struct long_text root = text_format("/proc/%d/root", request->tid);
    struct object *object;
    return object_open(&object, path, NULL, &(struct object_search){root.text}, NULL) < 0 ? NULL
                                                                                          : object;
}

/* A file that can't be read has no benchmarks. */
static struct listed_functions list_functions(const struct exact_engine *engine,
                                              const struct request *request, const char *path)
{
    AUTO(guard_object) struct object *object = open_mapped(request, path);
    struct search search = {engine, request, object};
    struct listed_functions listed = {0};
    if (object && search_object(&search) == 0 && search.found.count) {
        listed.offset = copy_to_arena(engine, search.found.items,
                                      search.found.count * sizeof *search.found.items);
        listed.count = listed.offset ? search.found.count : 0;
        listed.is_go = object_is_go(object);
    }
    array_free(&search.found);
    return listed;
}

static void answer_functions(void *context, enum request_kind kind, struct request *request,
                             const char *path)
{
    (void)kind;
    const struct exact_engine *engine = context;
    struct benchmark_functions *known = engine->benchmark_functions;
    struct stat status = {0};
    stat(path, &status);
    uint64_t key[] = {(uintptr_t)intern_string(&known->strings, path),
                      status.st_ctim.tv_sec,
                      status.st_ctim.tv_nsec,
                      request->start,
                      request->end,
                      request->offset};
    ssize_t number = INTERN_ITEM(&known->keys, key, sizeof key, &known->mappings,
                                 list_functions(engine, request, path));
    if (number < 0)
        return;
    request->bounds_offset = known->mappings.items[number].offset;
    request->bounds_count = known->mappings.items[number].count;
    request->is_go = known->mappings.items[number].is_go;
}

/* The request's number is a constant, in the code or beside it. */
static void answer_has_dumps(void *context, enum request_kind kind, struct request *request,
                             const char *path)
{
    (void)context, (void)kind;
    const uint32_t labelled_dump = CLIENTS_OF_CALLGRIND + 3;
    AUTO(guard_object) struct object *object = open_mapped(request, path);
    request->is_selected = false;
    GElf_Phdr segment;
    for (int i = 0; object && gelf_getphdr(object_elf(object), i, &segment); i++) {
        size_t size;
        const uint8_t *bytes =
            segment.p_type == PT_LOAD ? object_bytes(object, segment.p_vaddr, &size) : NULL;
        request->is_selected |= bytes && memmem(bytes, size, &labelled_dump, sizeof labelled_dump);
    }
}

int benchmark_functions_open(struct exact_engine *engine, tly_error *error)
{
    engine->benchmark_functions = calloc(1, sizeof *engine->benchmark_functions);
    if (!engine->benchmark_functions)
        return FAIL_MEMORY(error);
    engine->arena->benchmarks.are_wanted = true;
    TRY(responder_set(engine, REQUEST_BENCHMARKS, answer_functions, engine, error));
    return responder_set(engine, REQUEST_HAS_DUMPS, answer_has_dumps, NULL, error);
}

uint64_t benchmark_functions_matched(const struct exact_engine *engine)
{
    return engine->benchmark_functions ? engine->benchmark_functions->matched_patterns : 0;
}

void benchmark_functions_close(struct exact_engine *engine)
{
    struct benchmark_functions *known = TAKE(engine->benchmark_functions);
    if (!known)
        return;
    intern_free(&known->keys);
    intern_free(&known->strings);
    array_free(&known->mappings);
    free(known);
}
