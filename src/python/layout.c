#include "python/layout.h"

#include <stddef.h>

/* clang-format off */
static const struct python_layout layouts[] = {
    {10,
     .runtime_interpreters = 32, .interpreter_threads = 8,
     .thread_pthread = 176, .thread_frame = 24, .thread_cframe = 48, .cframe_previous = 8,
     .frame_previous = 24, .frame_code = 32, .frame_instruction = 96,
     .code_name = 112, .code_file = 104, .code_first_line = 40, .code_lines = 120,
     .ascii_data = 48, .compact_data = 72},
    {11,
     .runtime_interpreters = 40, .interpreter_threads = 16,
     .thread_pthread = 152, .thread_native_id = 160, .thread_cframe = 56, .cframe_previous = 16,
     .cframe_frame = 8,
     .frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_owner = 69,
     .frame_is_entry = 68,
     .code_name = 128, .code_file = 112, .code_first_line = 72, .code_lines = 136,
     .code_first_traceable = 168, .code_instructions = 184,
     .ascii_data = 48, .compact_data = 72},
    {12,
     .runtime_interpreters = 40, .interpreter_threads = 72,
     .thread_pthread = 136, .thread_native_id = 144, .thread_cframe = 56, .cframe_previous = 8,
     .frame_previous = 8, .frame_instruction = 56, .frame_owner = 70,
     .code_name = 128, .code_file = 112, .code_first_line = 68, .code_lines = 136,
     .code_version = 92, .code_first_traceable = 176, .code_instructions = 192,
     .ascii_data = 40, .compact_data = 56},
    {13,
     .thread_pthread = 152, .thread_native_id = 160, .thread_frame = 72,
     .frame_previous = 8, .frame_instruction = 56, .frame_owner = 70,
     .code_name = 128, .code_file = 112, .code_first_line = 68, .code_lines = 136,
     .code_version = 92, .code_first_traceable = 184, .code_instructions = 200,
     .ascii_data = 40, .compact_data = 56},
    {14,
     .thread_pthread = 152, .thread_native_id = 160, .thread_frame = 72,
     .frame_previous = 8, .frame_instruction = 56, .frame_owner = 74,
     .code_name = 128, .code_file = 112, .code_first_line = 68, .code_lines = 136,
     .code_version = 92, .code_first_traceable = 192, .code_instructions = 208,
     .ascii_data = 40, .compact_data = 56},
};
/* clang-format on */

const struct python_layout *python_layout(unsigned minor)
{
    return minor >= PYTHON_OLDEST_MINOR && minor <= PYTHON_NEWEST_MINOR
               ? &layouts[minor - PYTHON_OLDEST_MINOR]
               : NULL;
}
