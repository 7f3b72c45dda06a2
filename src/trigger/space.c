#include "trigger/space.h"

#include "base/scope.h"
#include "os/file/trust.h"

#include <linux/hw_breakpoint.h>
#include <string.h>

struct scan {
    struct space found;
    const struct space *known;
    struct code_files *files;
    pid_t tid;
    struct stat program;
    tly_error *error;
    int failure;
};

static void scan_free(struct scan *scan)
{
    space_free(&scan->found);
}

static const struct module *same_module(const struct space *space, const struct module *module)
{
    ARRAY_EACH (other, &space->modules)
        if (other->file == module->file && other->start == module->start &&
            other->end == module->end)
            return other;
    return NULL;
}

static int add_module(struct scan *scan, const struct memory_mapping *mapping)
{
    struct module module = {.start = mapping->start, .end = mapping->end};
    TRY(code_files_find(scan->files, scan->tid, mapping, &module.file, scan->error));
    if (!module.file || !code_file_bias(module.file, mapping, &module.bias))
        return 0;
    const struct module *known = same_module(scan->known, &module);
    module.is_late = known ? known->is_late : scan->known->has_libraries;
    module.is_program = is_same_file(&module.file->status, &scan->program);
    scan->found.has_libraries |= !module.is_program && !module.file->is_loader;
    return ARRAY_PUSH(&scan->found.modules, module) ? 0 : FAIL_MEMORY(scan->error);
}

static int visit_mapping(const struct memory_mapping *mapping, void *context)
{
    struct scan *scan = context;
    if (!strcmp(mapping->path, "[vdso]")) {
        scan->found.vdso_start = mapping->start;
        scan->found.vdso_end = mapping->end;
    }
    if (mapping->is_executable && *mapping->path == '/')
        scan->failure = add_module(scan, mapping);
    return scan->failure;
}

static bool module_holds(const struct module *module, uint64_t address)
{
    return address >= module->start && address < module->end;
}

/* A GOT entry that is not bound yet points outside the module that defines the function. */
static uint64_t bound_address(const struct scan *scan, const struct module *definer,
                              const struct module *holder, const address_list *got_entries)
{
    ARRAY_EACH (got_entry, got_entries) {
        uint64_t address;
        if (memory_read_word(scan->tid, holder->bias + *got_entry, &address) == 0 &&
            (module_holds(definer, address) ||
             (address >= scan->found.vdso_start && address < scan->found.vdso_end)))
            return address;
    }
    return 0;
}

/* What an IFUNC chose before we could see it run, or 0. */
static uint64_t earlier_choice(const struct scan *scan, const struct resolved_location *resolved)
{
    const struct module *definer = &resolved->module;
    if (same_module(scan->known, definer)) {
        ARRAY_EACH (known, &scan->known->resolved_locations)
            if (known->resolver == resolved->resolver)
                return known->address;
    }
    AUTO(array_free) address_list own = {0};
    object_find_got_entries(definer->file->object, NULL, resolved->resolver - definer->bias, &own,
                            NULL);
    uint64_t address = bound_address(scan, definer, definer, &own);
    ARRAY_EACH (holder, &scan->found.modules)
        if (!address && holder->file != definer->file)
            address = bound_address(
                scan, definer, holder,
                code_file_got_entries(holder->file, scan->files->locations, resolved->location));
    /* A program at a fixed address starts with its GOT entries pointing at its own stubs. */
    ssize_t number = object_find_function(definer->file->object, address - definer->bias);
    const char *symbol = number < 0 ? NULL : object_function(definer->file->object, number).symbol;
    return symbol_is_stub(symbol) ? 0 : address;
}

static bool is_imported(const struct scan *scan, size_t location)
{
    ARRAY_EACH (module, &scan->found.modules)
        if (!module->file->is_loader &&
            code_file_got_entries(module->file, scan->files->locations, location)->count)
            return true;
    return false;
}

/* A program has its own copy of each library variable that it uses, and the original lies idle. */
static bool is_copied_to_program(const struct scan *scan, size_t location)
{
    ARRAY_EACH (module, &scan->found.modules)
        ARRAY_EACH (symbol, &module->file->by_location[location].symbols)
            if (module->is_program && symbol->is_exported)
                return true;
    return false;
}

static bool is_wanted(const struct scan *scan, size_t index, const struct module *module,
                      const struct object_symbol *symbol)
{
    struct location *location = &scan->files->locations->items[index];
    bool is_variable = symbol->kind == SYMBOL_VARIABLE;
    bool is_other_kind = is_variable == (location->access == HW_BREAKPOINT_X);
    location->names_other_kind |= is_other_kind;
    if (is_other_kind || (!is_variable && !module_holds(module, module->bias + symbol->address)))
        return false;
    if (module->is_program)
        return true;
    /* Breakpoints are few: none for the loader's private strlen, or a longjmp that nobody calls. */
    if (module->file->is_loader && !symbol->is_exported)
        return false;
    if (is_variable && symbol->is_exported && is_copied_to_program(scan, index))
        return false;
    /* A coroutine of swapcontext, the location before this one, ends by calling setcontext. */
    if (location->role == LOCATION_SET_CONTEXT && is_imported(scan, index - 1))
        return true;
    bool is_jump = location->role == LOCATION_JUMP || location->role == LOCATION_SWAP_CONTEXT ||
                   location->role == LOCATION_SET_CONTEXT;
    return !is_jump || is_imported(scan, index);
}

/* As much of its beginning as one hardware breakpoint covers. */
static unsigned watched_size(uint64_t address, uint64_t size)
{
    unsigned length = HW_BREAKPOINT_LEN_8;
    while (length > 1 && (length > size || address % length))
        length /= 2;
    return length;
}

static bool add_symbols(struct scan *scan, size_t location, const struct module *module)
{
    ARRAY_EACH (symbol, &module->file->by_location[location].symbols) {
        if (!is_wanted(scan, location, module, symbol))
            continue;
        struct resolved_location resolved = {location, module->bias + symbol->address,
                                             .module = *module};
        resolved.size = watched_size(resolved.address, symbol->size);
        if (symbol->kind == SYMBOL_RESOLVER) {
            resolved.resolver = resolved.address;
            resolved.address = earlier_choice(scan, &resolved);
        }
        if (!ARRAY_PUSH(&scan->found.resolved_locations, resolved))
            return false;
    }
    return true;
}

static bool add_address(struct scan *scan, size_t index, const struct module *module)
{
    const struct location *location = &scan->files->locations->items[index];
    struct resolved_location resolved = {index, module->bias + location->address, 1, 0, *module};
    bool is_here = location->access != HW_BREAKPOINT_X || module_holds(module, resolved.address);
    return !module->is_program || !is_here || ARRAY_PUSH(&scan->found.resolved_locations, resolved);
}

static bool has_changed(const struct scan *scan)
{
    ARRAY_EACH (module, &scan->found.modules)
        if (!same_module(scan->known, module))
            return true;
    return scan->found.modules.count != scan->known->modules.count;
}

/* Resolves the locations in the scan's modules, and replaces the space with them. */
static int adopt(struct space *space, struct scan *scan)
{
    const location_list *locations = scan->files->locations;
    for (size_t i = 0; i < locations->count; i++)
        ARRAY_EACH (module, &scan->found.modules)
            if (!(locations->items[i].address ? add_address : add_symbols)(scan, i, module))
                return FAIL_MEMORY(scan->error);
    scan->found = EXCHANGE(*space, scan->found);
    return 0;
}

int space_scan(struct space *space, pid_t tid, struct code_files *files, tly_error *error)
{
    AUTO(scan_free) struct scan scan = {.known = space, .files = files, .tid = tid, .error = error};
    char program[32];
    snprintf(program, sizeof program, "/proc/%d/exe", tid);
    stat(program, &scan.program);
    int result = memory_list_mappings(tid, visit_mapping, &scan);
    TRY(scan.failure);
    if (result < 0 && result != -ENOENT && result != -ESRCH)
        return FAIL_SYSTEM(error, result, "cannot read the mappings of process %d", tid);
    if (result < 0 || !has_changed(&scan))
        return 0;
    TRY(adopt(space, &scan));
    return 1;
}

int space_of_mapping(struct space *space, pid_t tid, const struct memory_mapping *mapping,
                     bool is_program, struct code_files *files, tly_error *error)
{
    AUTO(scan_free) struct scan scan = {.known = space, .files = files, .tid = tid, .error = error};
    TRY(add_module(&scan, mapping));
    ARRAY_EACH (module, &scan.found.modules)
        module->is_program = is_program;
    return adopt(space, &scan);
}

bool space_copy(struct space *copy, const struct space *space)
{
    *copy = *space;
    copy->modules = (module_list){0};
    copy->resolved_locations = (resolved_list){0};
    ARRAY_EACH (module, &space->modules)
        if (!ARRAY_PUSH(&copy->modules, *module))
            return false;
    ARRAY_EACH (resolved, &space->resolved_locations)
        if (!ARRAY_PUSH(&copy->resolved_locations, *resolved))
            return false;
    return true;
}

void space_free(struct space *space)
{
    array_free(&space->modules);
    array_free(&space->resolved_locations);
    *space = (struct space){0};
}

const struct module *space_module_at(const struct space *space, uint64_t address)
{
    ARRAY_EACH (module, &space->modules)
        if (module_holds(module, address))
            return module;
    return NULL;
}

bool space_is_loader_at(const struct space *space, uint64_t address)
{
    const struct module *module = space_module_at(space, address);
    return module && module->file->is_loader && !module->is_program;
}
