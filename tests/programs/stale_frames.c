/* Threads that block in frames whose unused bytes hold the records of earlier calls. Each kind runs
 * with many frame sizes, which put those records in different places.
 *
 * Prints "ready" once all have blocked, and ends with its input. */
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

enum {
    SIZES = 12,
    DEPTH = 200
};

static int silent[2];
static _Thread_local int input = -1; /* reading returns at once until this is set */
static volatile int effect;
static _Atomic int arrived;

/* Unlike `read`, this wrapper never saves the frame pointer. */
#define BLOCK_IN(room) (effect += (int)syscall(SYS_read, input, room, 1))

static void arrive(void)
{
    input = silent[0];
}

static void leave_frames(int depth);
static void (*volatile leave_by_pointer)(int) = leave_frames;

static APART void leave_frames(int depth)
{
    volatile char *room = alloca(16 + depth % 3 * 16);
    if (depth % 2)
        leave_by_pointer(depth - 1);
    else if (depth)
        leave_frames(depth - 1);
    *room = 0;
}

static APART void wait_in_array(size_t size)
{
    char room[size];
    BLOCK_IN(room);
}

static APART void wait_in_large_frame(void)
{
    char room[9000];
    BLOCK_IN(room);
}

static APART void wait_in_huge_frame(void)
{
    char room[40000];
    BLOCK_IN(room);
}

static APART void wait_in_aligned_frame(void)
{
    _Alignas(256) char room[16];
    BLOCK_IN(room);
}

static APART void call_deeper(int depth)
{
    volatile char *room = alloca(16 + depth % 2);
    if (depth)
        call_deeper(depth - 1);
    else
        wait_in_array(16);
    *room = 0;
}

static APART void call_after_others(size_t size)
{
    leave_frames(DEPTH);
    arrive();
    wait_in_array(size);
    effect++;
}

static APART void call_after_itself(size_t size)
{
    call_deeper(5);
    arrive();
    wait_in_array(size);
    effect++;
}

static APART void call_by_pointer(size_t size)
{
    void (*volatile function)(size_t) = wait_in_array;
    leave_by_pointer(DEPTH);
    arrive();
    function(size);
    effect++;
}

/* On arm64 the earlier records pass for the live ones; see docs/waits.md. */
#ifdef __x86_64__
static APART void call_in_tail(size_t size)
{
    static void (*volatile function)(size_t) = wait_in_array;
    function(size);
}

static APART void call_by_jump(size_t size)
{
    call_deeper(5);
    arrive();
    call_in_tail(size);
    effect++;
}
#endif

static APART void call_before_outer_frame(void)
{
    volatile char room[512];
    room[0] = 0;
    wait_in_array(16);
    effect += room[0];
}

static APART void call_past_stale_record(size_t size)
{
    void (*volatile function)(size_t) = wait_in_array;
    char room[2048];
    BLOCK_IN(room);
    arrive();
    function(size);
    effect++;
}

static APART void call_both_ways(size_t size)
{
    call_before_outer_frame();
    call_past_stale_record(size);
    effect++;
}

static void wait_in_recursion(size_t size);
static void (*volatile recurse)(size_t) = wait_in_recursion;

static APART void wait_in_recursion(size_t size)
{
    char room[size];
    if (size > 16)
        recurse(16);
    arrive();
    BLOCK_IN(room);
}

static APART void call_recursion(size_t size)
{
    wait_in_recursion(size);
    effect++;
}

/* GCC keeps a second copy of the return address in such a frame. */
static APART void wait_in_aligned_array(size_t size)
{
    _Alignas(64) char aligned[64];
    char room[size];
    BLOCK_IN(aligned);
    arrive();
    BLOCK_IN(room);
}

static APART void call_aligned_array(size_t size)
{
    wait_in_aligned_array(size);
    effect++;
}

#define CALLER_OF(frame)                                                                           \
    static APART void call_##frame(size_t size)                                                    \
    {                                                                                              \
        void (*volatile function)(void) = wait_in_##frame;                                         \
        leave_frames((int)size);                                                                   \
        arrive();                                                                                  \
        function();                                                                                \
        effect++;                                                                                  \
    }
CALLER_OF(large_frame)
CALLER_OF(huge_frame)

static APART void call_aligned_frame(size_t size)
{
    leave_frames((int)size);
    arrive();
    wait_in_aligned_frame();
    effect++;
}

static const struct {
    const char *name;
    void (*call)(size_t size);
} kinds[] = {
    {"others", call_after_others},
    {"itself", call_after_itself},
    {"pointer", call_by_pointer},
    {"large", call_large_frame},
    {"huge", call_huge_frame},
    {"aligned", call_aligned_frame},
    {"aligned-array", call_aligned_array},
    {"both-ways", call_both_ways},
    {"recursion", call_recursion},
#ifdef __x86_64__
    {"jump", call_by_jump},
#endif
};

static pid_t threads[(sizeof kinds / sizeof *kinds + 1) * SIZES];

static size_t enrol(const char *name, uintptr_t number)
{
    pthread_setname_np(pthread_self(), name);
    threads[number] = gettid();
    arrived++;
    return 600 + number % SIZES * 16;
}

static APART void *run_kind(void *number)
{
    size_t kind = (uintptr_t)number / SIZES;
    size_t size = enrol(kinds[kind].name, (uintptr_t)number);
    volatile char *room = alloca(size); /* varies the padding of aligned frames */
    kinds[kind].call(size);
    *room = 0;
    return NULL;
}

static APART void *wait_as_routine(void *number)
{
    size_t size = enrol("routine", (uintptr_t)number);
    leave_frames(DEPTH);
    arrive();
    char room[size];
    BLOCK_IN(room);
    return NULL;
}

static void await_blocking(pid_t thread)
{
    char path[64], status[256] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    while (!strstr(status, ") S ")) {
        int fd = open(path, O_RDONLY);
        if (read(fd, status, sizeof status - 1) < 0)
            exit(1);
        close(fd);
        usleep(100);
    }
}

int main(void)
{
    const size_t called = sizeof kinds / sizeof *kinds * SIZES, count = called + SIZES;
    if (pipe(silent))
        return 1;
    for (uintptr_t i = 0; i < count; i++)
        if (pthread_create(&(pthread_t){0}, NULL, i < called ? run_kind : wait_as_routine,
                           (void *)i))
            return 1;
    while (arrived < (int)count)
        usleep(100);
    for (size_t i = 0; i < count; i++)
        await_blocking(threads[i]);
    puts("ready");
    fflush(stdout);
    return read(STDIN_FILENO, &(char){0}, 1) < 0;
}
