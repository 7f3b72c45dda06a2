/* Python functions as an object. They have no machine code, so a recording gives each line an
 * address that no process can have, in a made-up mapping, and carries their names as it does a
 * file's. Stacks then stay plain call chains, which perf can read too. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>

#define PYTHON_PATH "[python]"
#define PYTHON_UNCERTAIN_NAME "[uncertain join]"
#define PYTHON_UNREAD_NAME "[Python frames not read]"

#define PYTHON_CODE_START (1ULL << 56)
#define PYTHON_CODE_END (PYTHON_CODE_START + (uint64_t)PYTHON_FUNCTION_LIMIT * PYTHON_FUNCTION_SIZE)

enum {
    PYTHON_FUNCTION_LIMIT = 1 << 20,
    PYTHON_FUNCTION_SIZE = 1 << 25,
    PYTHON_LINE_SIZE = 2 /* so that a return address, which is one more, is on the same line */
};

struct object;

/* Line 0 stands for none. */
static inline uint64_t python_code_address(size_t function, uint64_t line)
{
    bool fits = line < PYTHON_FUNCTION_SIZE / PYTHON_LINE_SIZE;
    return PYTHON_CODE_START + (uint64_t)function * PYTHON_FUNCTION_SIZE +
           (fits ? line * PYTHON_LINE_SIZE : 0);
}

static inline bool python_code_holds(uint64_t address)
{
    return address >= PYTHON_CODE_START && address < PYTHON_CODE_END;
}

static inline unsigned python_code_line(uint64_t address)
{
    return address % PYTHON_FUNCTION_SIZE / PYTHON_LINE_SIZE;
}

/* An object with no functions yet, or NULL if memory ran out. */
struct object *python_code_create(void);
/* Functions are numbered from 0, as they are added. False if memory ran out. */
bool python_code_add(struct object *object, const char *name, const char *file,
                     unsigned first_line);
