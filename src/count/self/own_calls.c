#include "count/self/own_calls.h"

#include "os/arch/breakpoint.h"

#include <dlfcn.h>
#include <link.h>

static const ElfW(Sym) * symbol_at(void *address)
{
    Dl_info place;
    const ElfW(Sym) *symbol = NULL;
    bool is_known = address && dladdr1(address, &place, (void **)&symbol, RTLD_DL_SYMENT);
    return is_known && place.dli_saddr == address ? symbol : NULL;
}

/* dlsym follows IFUNCs, and keeps the library that it finds from being unloaded. */
static void *function_named(const char *name)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    const ElfW(Sym) *symbol = symbol_at(address);
    if (symbol && ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT)
        return NULL;
    /* A program at a fixed address offers its own stub, which libraries' calls don't pass. */
    return symbol && symbol->st_shndx == SHN_UNDEF ? dlsym(RTLD_NEXT, name) : address;
}

int own_calls_bind(struct event_list *events, bool is_inherited, tly_error *error)
{
    ARRAY_EACH (event, &events->events) {
        if (event->meaning != EVENT_FUNCTION_CALLS)
            continue;
        void *address = function_named(event->function);
        struct event_part part = {breakpoint_attr(breakpoint_on_code((uintptr_t)address)),
                                  "breakpoint"};
        part.attr.remove_on_exec = is_inherited;
        if (address && !ARRAY_PUSH(&event->parts, part))
            return FAIL_MEMORY(error);
        if (!address) {
            event->refusal = TLY_NOT_COUNTED;
            event->reason = "no loaded library exports a function of that name; link the program "
                            "with -rdynamic, or count it with 'tallyho stat'";
        }
    }
    return 0;
}
