#include "python/interpreter.h"

#include "base/cursor.h"
#include "object/object.h"

#include <gelf.h>
#include <stdio.h>

enum {
    RELEASE_CANDIDATE = 0xc /* layouts are frozen from this level on */
};

static bool defines(struct object *object, const char *name)
{
    return object_own_symbol(object, name, &(struct object_symbol){0});
}

/* 0 if the file has no bytes there. */
static uint64_t word_at(const struct object *object, uint64_t address)
{
    size_t size = 0;
    const uint8_t *bytes = object_bytes(object, address, &size);
    struct cursor cursor = cursor_over(bytes, bytes ? size : 0);
    return cursor_u64(&cursor);
}

/* As PY_VERSION_HEX, or 0 before 3.10. Py_Version came in 3.11, and Py_NewRef in 3.10. */
static uint32_t version_of(struct object *object)
{
    struct object_symbol version;
    if (object_own_symbol(object, "Py_Version", &version))
        return word_at(object, version.address);
    return defines(object, "Py_NewRef") ? 0x030a00f0 : 0;
}

static const char *unsupported_build(struct object *object, uint32_t version)
{
    if (gelf_getclass(object_elf(object)) != ELFCLASS64)
        return "32-bit ";
    if (defines(object, "_Py_MergeZeroLocalRefcount"))
        return "free-threaded ";
    if (defines(object, "_Py_NegativeRefcount"))
        return "debug ";
    return (version >> 4 & 0xf) < RELEASE_CANDIDATE ? "pre-release " : NULL;
}

static void read_published_offsets(const struct object *object, struct python_interpreter *found)
{
    struct python_layout *layout = &found->layout;
    uint64_t at = found->runtime;
    layout->runtime_interpreters = word_at(object, at + PYTHON_PUBLISHED_INTERPRETERS);
    layout->interpreter_next = word_at(object, at + PYTHON_PUBLISHED_INTERPRETER_NEXT);
    layout->interpreter_threads = word_at(object, at + PYTHON_PUBLISHED_INTERPRETER_THREADS);
}

bool python_interpreter_find(struct object *object, struct python_interpreter *found)
{
    if (!defines(object, "PyEval_EvalFrameEx") && !defines(object, "_PyEval_EvalFrameDefault"))
        return false;
    struct object_symbol runtime = {0}, evaluator = {0};
    object_own_symbol(object, "_PyRuntime", &runtime);
    object_own_symbol(object, "_PyEval_EvalFrameDefault", &evaluator);
    *found = (struct python_interpreter){.runtime = runtime.address,
                                         .evaluator = evaluator.address,
                                         .evaluator_size = evaluator.size};
    uint32_t version = version_of(object);
    unsigned major = version >> 24, minor = version >> 16 & 0xff;
    const struct python_layout *layout = major == 3 ? python_layout(minor) : NULL;
    const char *build = unsupported_build(object, version);
    if (!version) {
        snprintf(found->unsupported, sizeof found->unsupported, "a Python before 3.10");
    } else if (!layout || build || !runtime.address) {
        snprintf(found->unsupported, sizeof found->unsupported, "a %sbuild of Python %u.%u",
                 build ?: "", major, minor);
    } else {
        found->layout = *layout;
        if (!layout->runtime_interpreters)
            read_published_offsets(object, found);
    }
    return true;
}
