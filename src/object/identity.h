/* The details that distinguish functions of the same name in one object. */
#pragma once

/* No field is NULL. All copies of a function, inlined or not, have equal fields. */
struct function_identity {
    const char *name;     /* demangled, with its scopes */
    const char *variant;  /* an overload's "(int) const", or the "::h0123" of a Rust symbol */
    const char *instance; /* the "<u32>" of a generic Rust function, whose symbol leaves it out */
    /* These two are "" if the linker allows only one such function. */
    const char *file;
    const char *position; /* "LINE:COLUMN", and more if it must; with no DWARF, the address */
};

/* Initialises an array with the address of each field, in the order in which files store them. */
#define IDENTITY_PARTS(identity)                                                                   \
    {                                                                                              \
        &(identity).name, &(identity).variant, &(identity).instance, &(identity).file,             \
            &(identity).position                                                                   \
    }
