/* Where each version of CPython keeps what a stack walk needs, as byte offsets in its 64-bit
 * release builds. tests/cli/test_python.py checks them against CPython's headers. */
#pragma once

#include <stdint.h>

enum {
    PYTHON_OLDEST_MINOR = 10,
    PYTHON_NEWEST_MINOR = 14
};

/* What all of those versions share. */
enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_LENGTH = 16, /* of a string, bytes, or a code object's instructions */
    PYTHON_TYPE_NAME = 24,
    PYTHON_BYTES_DATA = 32,
    PYTHON_STRING_STATE = 32,
    PYTHON_STRING_WIDTH_SHIFT = 2, /* of three bits of the state */
    PYTHON_STRING_IS_COMPACT = 1 << 5,
    PYTHON_STRING_IS_ASCII = 1 << 6,
    PYTHON_THREAD_NEXT = 8,
    PYTHON_INSTRUCTION_SIZE = 2,
    /* From 3.12, owners from this one up mark a frame as the evaluator's own, on the C stack. */
    PYTHON_FIRST_ENTRY_OWNER = 3,
    /* From 3.13 the runtime begins with _Py_DebugOffsets, which has these three offsets here. They
     * are read from there since they depend on the C library. */
    PYTHON_PUBLISHED_INTERPRETERS = 40,
    PYTHON_PUBLISHED_INTERPRETER_NEXT = 64,
    PYTHON_PUBLISHED_INTERPRETER_THREADS = 72,
};

/* A field that a version lacks, or that is not needed there, is 0. A "cframe" is the record that
 * each call of the evaluator keeps on the C stack, up to 3.12. */
struct python_layout {
    uint16_t minor;
    uint16_t runtime_interpreters, interpreter_next, interpreter_threads;
    uint16_t thread_pthread, thread_native_id, thread_frame, thread_cframe;
    uint16_t cframe_previous, cframe_frame;
    uint16_t frame_previous, frame_code, frame_instruction, frame_owner, frame_is_entry;
    uint16_t code_name, code_file, code_first_line, code_lines;
    uint16_t code_version, code_first_traceable, code_instructions;
    uint16_t ascii_data, compact_data;
};

/* Of Python 3.MINOR, or NULL. */
const struct python_layout *python_layout(unsigned minor);
