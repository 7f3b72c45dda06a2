#include "object/internal.h"

#include "base/text.h"

#define HAVE_DECL_BASENAME 1 /* or libiberty declares one that clashes with libc's */
#include <libiberty/demangle.h>
#include <setjmp.h>

/* Each back reference in a symbol can double its name. */
struct bounded_name {
    jmp_buf overflow;
    size_t length;
    char text[16 << 10];
};

static bool is_mangled(const char *symbol)
{
    return text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R");
}

static void append(const char *piece, size_t length, void *context)
{
    struct bounded_name *name = context;
    if (length >= sizeof name->text - name->length)
        longjmp(name->overflow, true);
    if (length)
        memcpy(name->text + name->length, piece, length);
    name->length += length;
}

/* Rust's older symbols are valid C++ ones too, so Rust comes first. */
static bool demangle_into(struct bounded_name *name, const char *symbol, int options)
{
    if (setjmp(name->overflow))
        return false;
    name->length = 0;
    if (rust_demangle_callback(symbol, options, append, name))
        return true;
    name->length = 0;
    return cplus_demangle_v3_callback(symbol, options, append, name);
}

static char *demangled_copy(const char *symbol, size_t length, int options)
{
    AUTO_FREE char *bare = strndup(symbol, length);
    struct bounded_name name;
    return bare && is_mangled(bare) && demangle_into(&name, bare, options)
               ? strndup(name.text, name.length)
               : TAKE(bare);
}

const char *demangle(struct intern *strings, const char *symbol)
{
    const char *suffix = strchrnul(symbol, '@');
    if (!*suffix && !is_mangled(symbol))
        return symbol;
    AUTO_FREE char *readable = demangled_copy(symbol, suffix - symbol, DMGL_NO_OPTS);
    const char *name =
        readable ? intern_format(strings, "%s%s", readable, strcmp(suffix, "@plt") ? "" : suffix)
                 : NULL;
    return name ? name : symbol;
}

/* Rust's older scheme ends with "17h", a hash of 16 digits, and "E". */
static const char *rust_hash(const char *symbol)
{
    for (const char *at = symbol; (at = strstr(at, "17h")); at++)
        if (strspn(at + 3, "0123456789abcdef") == 16 && at[19] == 'E')
            return at + 2;
    return NULL;
}

bool symbol_is_rusts(const char *symbol)
{
    return text_starts_with(symbol, "_R") || (is_mangled(symbol) && rust_hash(symbol));
}

const char *demangle_variant(struct intern *strings, const char *symbol, const char *name)
{
    if (!text_starts_with(symbol, "_Z"))
        return "";
    if (rust_hash(symbol))
        return intern_format(strings, "::%.17s", rust_hash(symbol));
    AUTO_FREE char *whole =
        demangled_copy(symbol, strcspn(symbol, "@."), DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
    if (!whole)
        return NULL;
    const char *parameters = strchr(whole, '(');
    return intern_string(strings,
                         text_starts_with(whole, name) ? whole + strlen(name) : parameters ?: "");
}

/* C++ marks what is static with an L, and names anonymous namespaces and clang's lambdas thus. */
bool symbol_may_repeat(const char *symbol)
{
    if (!is_mangled(symbol) || symbol_is_rusts(symbol))
        return !is_mangled(symbol);
    for (const char *mark = symbol; (mark = strchr(mark, 'L')); mark++)
        if (strspn(mark + 1, DIGITS))
            return true;
    return strstr(symbol, "_GLOBAL__N") || strstr(symbol, "$_");
}

/* Demangling every symbol of a large program takes seconds. A mangled name spells out its
 * identifiers, so most can be ruled out by the last one that was typed. */
static bool may_demangle_to(const char *symbol, const char *name)
{
    size_t end = strcspn(name, "<([{"), start = end;
    while (start && !strchr(":~ ", name[start - 1]))
        start--;
    bool is_abbreviated = strstr(name, "operator") || text_starts_with(name, "std::");
    return is_abbreviated || memmem(symbol, strlen(symbol), name + start, end - start);
}

/* Past the bracket that closes the one at `text`, or NULL. */
static const char *skip_brackets(const char *text)
{
    for (size_t depth = 0; *text; text++) {
        depth += strchr("<([", *text) != NULL;
        if (!depth)
            return NULL;
        if (strchr(">)]", *text) && !--depth)
            return text + 1;
    }
    return NULL;
}

/* The name may leave out template arguments, ABI tags and anonymous namespaces. */
static bool is_short_for(const char *name, const char *readable)
{
    static const char anonymous[] = "(anonymous namespace)::";
    while (readable && (*name || *readable)) {
        if (*name == *readable) {
            name++;
            readable++;
        } else {
            readable = text_starts_with(readable, anonymous) ? readable + strlen(anonymous)
                                                             : skip_brackets(readable);
        }
    }
    return readable;
}

static bool demangles_to(const char *symbol, size_t length, const char *name, int options)
{
    AUTO_FREE char *readable = demangled_copy(symbol, length, options);
    return is_short_for(name, readable);
}

/* Compilers copy a function to specialise it, and the copy is called in its place. The pieces that
 * they cut out of one (.cold, .part) are reached from inside it, so they are not calls of it. */
static bool is_whole_copy(const char *suffix)
{
    static const char *const marks[] = {".constprop.", ".isra.", ".lto_priv.", ".llvm."};
    if (strstr(suffix, ".cold") || strstr(suffix, ".part."))
        return false;
    for (size_t i = 0; i < LENGTH_OF(marks); i++)
        if (text_starts_with(suffix, marks[i]))
            return true;
    return false;
}

/* gcc numbers a function's static variables, and its cold parts. */
static bool is_serial_number(const char *suffix)
{
    return *suffix == '.' && suffix[1] && !suffix[1 + strspn(suffix + 1, DIGITS)];
}

bool symbol_has_name(const char *symbol, const char *name)
{
    size_t length = strlen(name);
    if (!strncmp(symbol, name, length))
        return !symbol[length] || symbol[length] == '@' || is_whole_copy(symbol + length) ||
               is_serial_number(symbol + length);
    if (!is_mangled(symbol) || !may_demangle_to(symbol, name))
        return false;
    /* Rust's older scheme has dots of its own, and then has dollar signs too. */
    const char *suffix = symbol + strcspn(symbol, strchr(symbol, '$') ? "@" : "@.");
    if (*suffix == '.' && !is_whole_copy(suffix))
        return false;
    return demangles_to(symbol, suffix - symbol, name, DMGL_NO_OPTS) ||
           demangles_to(symbol, suffix - symbol, name, DMGL_PARAMS | DMGL_ANSI);
}

bool symbol_is_stub(const char *symbol)
{
    return symbol && strstr(symbol, "@plt");
}

const char *symbol_cold_suffix(const char *symbol)
{
    const char *suffix = strstr(symbol, ".cold");
    const char *end = suffix ? suffix + strlen(".cold") : NULL;
    return end && (!*end || is_serial_number(end)) ? suffix : NULL;
}
