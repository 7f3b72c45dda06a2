/* Wanders through 64 functions that call each other, for the seconds given, so that nearly every
 * sample has a stack of its own, as in a compiler. A second argument below the usual depth
 * gives fewer stacks. */
#include "base/random.h"
#include "os/clock.h"

#include <stdlib.h>

enum {
    ROOMS = 64,
    DEPTH = 24
};

typedef uint64_t room(uint64_t path, int depth);
static room *const rooms[ROOMS];

#define DEFINE_ROOM(number)                                                                        \
    __attribute__((noinline)) static uint64_t room_##number(uint64_t path, int depth)              \
    {                                                                                              \
        volatile uint64_t work = number;                                                           \
        for (int i = 0; i < 50; i++)                                                               \
            work += i;                                                                             \
        /* Each room has three doors. */                                                           \
        uint64_t next = ((number)*7 + random_below(&path, 3) * 11 + 1) % ROOMS;                    \
        return depth ? rooms[next](path, depth - 1) + work : work;                                 \
    }
#define LIST_ROOM(number) room_##number,

#define EIGHT(each, tens)                                                                          \
    each(tens##0) each(tens##1) each(tens##2) each(tens##3) each(tens##4) each(tens##5)            \
        each(tens##6) each(tens##7)
#define ALL(each)                                                                                  \
    EIGHT(each, 1)                                                                                 \
    EIGHT(each, 2)                                                                                 \
    EIGHT(each, 3) EIGHT(each, 4) EIGHT(each, 5) EIGHT(each, 6) EIGHT(each, 7) EIGHT(each, 8)

ALL(DEFINE_ROOM)
static room *const rooms[ROOMS] = {ALL(LIST_ROOM)};

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
    int depth = argc > 2 ? (int)strtol(argv[2], NULL, 10) : DEPTH;
    uint64_t state = 0;
    while (clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) < seconds * NS_PER_SECOND)
        for (int i = 0; i < 10000; i++)
            rooms[0](random_next(&state), depth);
    return 0;
}
