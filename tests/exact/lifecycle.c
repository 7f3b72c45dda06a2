#include "cases.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    ITERATIONS = 1000000
};

static int ends[2];
static char *quitter[] = {"quitter", "quit", NULL};

static void quit(void)
{
    _exit(7);
}

static void await_quitter(pid_t child)
{
    int status;
    assert(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
}

static void forks(void)
{
    pid_t child = fork();
    if (!child)
        quit();
    await_quitter(child);
}

static void vforks(void)
{
    static volatile int shared;
    pid_t child = vfork();
    if (!child) {
        shared = 1;
        execv("/proc/self/exe", quitter);
        _exit(1);
    }
    assert(shared);
    await_quitter(child);
}

static void spawns(void)
{
    pid_t child;
    assert(posix_spawn(&child, "/no/such/file", NULL, NULL, quitter, environ) == ENOENT);
    assert(!posix_spawn(&child, arguments[0], NULL, NULL, quitter, environ));
    await_quitter(child);
}

static int file_holding(const char *text)
{
    int fd = memfd_create("program", 0);
    assert(write(fd, text, strlen(text)) > 0);
    return fd;
}

static void failed_execs(void)
{
    char *volatile wild = (char *)8;
    assert(execv("/", quitter) && errno == EACCES);
    assert(execv(wild, quitter) && errno == EFAULT);
    assert(execv(arguments[0], (char **)wild) && errno == EFAULT);
    assert(fexecve(file_holding("no program"), quitter, environ) && errno == ENOEXEC);
    assert(fexecve(file_holding("#!/no/such/file"), quitter, environ) && errno == ENOENT);
    fexecve(open(arguments[0], O_RDONLY | O_CLOEXEC), quitter, environ);
}

static void knows_itself(void)
{
    char path[PAGE] = "";
    struct stat own, named;
    assert(readlink("/proc/self/exe", path, sizeof path) > 0 && !strcmp(path, arguments[0]));
    assert(!fstat(open("/proc/self/exe", O_RDONLY), &own) && !stat(path, &named));
    assert(own.st_ino == named.st_ino && !strcmp((char *)getauxval(AT_EXECFN), path));
}

static void *spin(void *iterations)
{
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(iterations)::"cc");
    return NULL;
}

static void threads(void)
{
    pthread_t all[3];
    for (uintptr_t i = 0; i < 3; i++)
        assert(!pthread_create(&all[i], NULL, spin, (void *)((i + 1) * ITERATIONS)));
    for (int i = 0; i < 3; i++)
        assert(!pthread_join(all[i], NULL));
}

/* More, one after another, than the engine has room for at once. */
static void many_threads(void)
{
    pthread_t thread;
    for (int i = 0; i < 9000; i++)
        assert(!pthread_create(&thread, NULL, spin, (void *)1) && !pthread_join(thread, NULL));
}

static void many_children(void)
{
    for (int i = 0; i < 100; i++) {
        pid_t child = fork();
        if (!child)
            _exit(0);
        assert(waitpid(child, NULL, 0) == child);
    }
}

static void *spin_forever(void *unused)
{
    spin((void *)ITERATIONS);
    assert(write(ends[1], "x", 1) == 1);
    return spin(unused);
}

static void start_spinner(void)
{
    pthread_t thread;
    char byte;
    assert(!pipe(ends) && !pthread_create(&thread, NULL, spin_forever, NULL));
    assert(read(ends[0], &byte, 1) == 1);
}

static void exits_while_others_spin(void)
{
    start_spinner();
    quit();
}

static void execs_while_others_spin(void)
{
    start_spinner();
    execv(arguments[0], quitter);
}

static void is_killed(void)
{
    spin((void *)ITERATIONS);
    raise(SIGKILL);
}

static void *run_cold_code(void *unused)
{
    __asm__ volatile(".rept 2000; call 1f; jmp 2f; 1: ret; 2: ; .endr" ::: "memory");
    return unused;
}

/* Most of the children are killed while their code is being translated. The threads of the others
 * get the memory in which those were counted. */
static void kills_cold_children(void)
{
    assert(!pipe(ends));
    for (int i = 0; i < 400; i++) {
        bool survives = i % 40 == 39;
        char byte = 0;
        pid_t child = fork();
        if (!child) {
            assert(write(ends[1], &byte, 1) == 1);
            run_cold_code(NULL);
            pthread_t threads[64];
            for (int j = 0; survives && j < 64; j++)
                assert(!pthread_create(&threads[j], NULL, run_cold_code, NULL));
            _exit(0);
        }
        assert(read(ends[0], &byte, 1) == 1);
        usleep(i);
        assert((survives || !kill(child, SIGKILL)) && waitpid(child, NULL, 0) == child);
    }
}

static void writes_random_bytes(void)
{
    char bytes[16];
    assert(getrandom(bytes, sizeof bytes, 0) > 0 && write(1, bytes, sizeof bytes) > 0);
    assert(write(1, (void *)getauxval(AT_RANDOM), sizeof bytes) > 0);
}

MAIN(CASE(quit), CASE(forks), CASE(vforks), CASE(spawns), CASE(failed_execs), CASE(knows_itself),
     CASE(threads), CASE(many_threads), CASE(many_children), CASE(exits_while_others_spin),
     CASE(execs_while_others_spin), CASE(is_killed), CASE(kills_cold_children),
     CASE(writes_random_bytes))
