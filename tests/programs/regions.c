/* Marks regions in the way that its argument names. With a second argument, it collects those
 * events itself and prints them. */
#include "base/array.h"
#include "base/random.h"
#include "count/region/store.h"
#include "os/arch/known_loop.h"
#include "support/faults.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <tallyho.h>

static void fault_in(const char *name, size_t pages)
{
    take_faults(1);
    tly_region_begin(name);
    take_faults(pages);
    tly_region_end(name);
}

static void *touch(void *pages)
{
    fault_in("touch", (size_t)pages);
    return NULL;
}

static void threads(void)
{
    pthread_t ids[4];
    for (size_t i = 0; i < LENGTH_OF(ids); i++)
        if (pthread_create(&ids[i], NULL, touch, (void *)(1000 * (i + 1))))
            abort();
    for (size_t i = 0; i < LENGTH_OF(ids); i++)
        pthread_join(ids[i], NULL);
}

/* The inner names share a buffer, and there are enough of them for the markers to take faults. */
static void nested(void)
{
    char name[16];
    snprintf(name, sizeof name, "%d", 0);
    take_faults(1);
    tly_region_begin("outer");
    for (int i = 0; i < 300; i++) {
        snprintf(name, sizeof name, "inner %d", i % 100);
        tly_region_begin(name);
        take_faults(1 + i / 100);
        tly_region_end(name);
    }
    tly_region_end("outer");
}

static void loops(void)
{
    for (int round = 0; round < 100; round++) {
        tly_region_begin("outer");
        tly_region_begin("empty");
        tly_region_end("empty");
        tly_region_begin("loop");
        known_loop(1000);
        tly_region_end("loop");
        tly_region_end("outer");
    }
}

static void switched(void)
{
    for (int round = 0; round < 10; round++) {
        tly_region_begin("sleep");
        usleep(round % 2 * 1000);
        tly_region_end("sleep");
    }
}

static void brief(void)
{
    tly_region_begin("brief");
    known_loop(25000);
    tly_region_end("brief");
    tly_region_begin("long");
    known_loop(100000000);
    tly_region_end("long");
}

static void family(void)
{
    tly_region_begin("parent");
    for (int i = 0; i < 2; i++) {
        if (fork())
            continue;
        if (i)
            execl("/proc/self/exe", "regions", "child", NULL);
        /* As a daemon does. These numbers were the parent's counters. */
        for (int fd = 3; fd < 10; fd++)
            dup2(STDERR_FILENO, fd);
        fault_in("child", 100);
        _exit(tly_region_end("parent") != 0 || close(3));
    }
    for (int status; wait(&status) > 0;)
        if (status)
            abort();
    tly_region_end("parent");
}

static void child(void)
{
    fault_in("child", 100);
}

static void crash(void)
{
    fault_in("done", 50);
    tly_region_begin("doomed");
    raise(SIGKILL);
}

static void unbalanced(void)
{
    for (int i = 0; i < 300; i++) {
        tly_region_begin("whole");
        tly_region_begin("forgotten");
        if (tly_region_end("whole") != -EINVAL)
            abort();
    }
    tly_region_end("stray");
}

static void deep(void)
{
    for (int i = 0; i < REGION_DEPTH_LIMIT + 10; i++)
        tly_region_begin("deep");
    for (int i = 0; i < REGION_DEPTH_LIMIT + 10; i++)
        tly_region_end("deep");
}

static void names(void)
{
    char longest[REGION_NAME_LIMIT + 2] = "";
    memset(longest, 'x', REGION_NAME_LIMIT + 1);
    const char *all[] = {NULL, "", longest, longest + 1, "\033[2J,\"\n\xff"};
    for (size_t i = 0; i < LENGTH_OF(all); i++)
        fault_in(all[i], 1);
}

static void without_descriptors(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3});
    child();
}

static void descend(int depth)
{
    const char *name = depth % 3 == 2 ? "odd" : "even";
    tly_region_begin(name);
    take_faults(100);
    if (depth < 5)
        descend(depth + 1);
    tly_region_end(name);
}

static void recursive(void)
{
    take_faults(1);
    tly_region_begin("outer");
    descend(0);
    tly_region_end("outer");
}

static void daemonised(void)
{
    fault_in("before", 100);
    closefrom(3);
    int own = open("/proc/self/exe", O_RDONLY);
    fault_in("after", 200);
    if (lseek(own, 0, SEEK_CUR))
        abort();
    tly_region_begin("across");
    closefrom(3);
    fault_in("inside", 300);
    tly_region_end("across");
}

/* Enough names to outgrow several of the store's views. */
static void many(void)
{
    for (int i = 0; i < 6000; i++) {
        char name[16];
        snprintf(name, sizeof name, "name %d", i % 3000);
        fault_in(name, 1);
    }
}

/* Prints the kilobytes that are locked. */
static void locked(void)
{
    if (mlockall(MCL_CURRENT | MCL_FUTURE))
        return;
    child();
    FILE *status = fopen("/proc/self/status", "re");
    for (char line[256]; fgets(line, sizeof line, status);)
        if (!strncmp(line, "VmLck:", 6))
            fputs(line, stdout);
    fclose(status);
}

static void without_variables(void)
{
    clearenv();
    child();
}

/* As a stray pointer would. */
static void scribble(void)
{
    nested();
    struct store store;
    store_join(&store);
    uint32_t *words = (uint32_t *)store.header, count = store.header->used / sizeof *words;
    uint64_t random = strtoull(getenv("SEED") ?: "0", NULL, 10);
    for (uint64_t left = 1 << random % 14; left; left--) {
        uint32_t wild[] = {random_next(&random),
                           UINT32_MAX,
                           STORE_SIZE - STORE_ALIGNMENT,
                           random_below(&random, count) * STORE_ALIGNMENT,
                           ENTRY_REGION,
                           0};
        words[random_below(&random, count)] = wild[random_below(&random, LENGTH_OF(wild))];
    }
}

static void print_count(const tly_region *region, const tly_count *count, void *context)
{
    (void)context;
    printf("%s|%d|%ju|%s|%ju|%.0f|%.0f\n", region->name, region->tid, (uintmax_t)region->calls,
           count->event, (uintmax_t)count->value, region->min, region->max);
}

int main(int argc, char **argv)
{
#define WAY(name)                                                                                  \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {WAY(threads),  WAY(nested),    WAY(loops),
                WAY(switched), WAY(brief),     WAY(family),
                WAY(child),    WAY(crash),     WAY(unbalanced),
                WAY(deep),     WAY(names),     WAY(without_descriptors),
                WAY(scribble), WAY(recursive), WAY(daemonised),
                WAY(many),     WAY(locked),    WAY(without_variables)};
    tly_error error;
    if (argc > 2 && tly_regions_collect(argv[2], &error) < 0)
        return fprintf(stderr, "%s\n", error.message), 1;
    for (size_t i = 0; argc > 1 && i < LENGTH_OF(ways); i++) {
        if (strcmp(argv[1], ways[i].name) != 0)
            continue;
        ways[i].run();
        return argc > 2 && (tly_regions_read(print_count, NULL) || tly_regions_print(stderr));
    }
    return 2;
}
