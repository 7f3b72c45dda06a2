/* What a program learns of its own process, and does to it. These cases print what they see, which
 * must be what they print natively. */
#include "cases.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum {
    MEGABYTE = 1 << 20
};

static char *describer[] = {"first word", "describes_itself", NULL};

static size_t read_file(const char *path, void *bytes, size_t capacity)
{
    int fd = open(path, O_RDONLY);
    ssize_t size = read(fd, bytes, capacity);
    assert(size >= 0 && !close(fd));
    return size;
}

static void print_file(const char *path)
{
    char text[16 * PAGE];
    fwrite(text, 1, read_file(path, text, sizeof text), stdout);
}

static void print_link(int folder, const char *path)
{
    char target[PAGE] = "";
    struct stat named, opened;
    int fd = openat(folder, path, O_RDONLY);
    assert(readlinkat(folder, path, target, sizeof target - 1) > 0);
    assert(!fstat(fd, &opened) && !fstatat(folder, path, &named, 0) && !close(fd));
    printf("%s %ld %ld\n", target, opened.st_size, named.st_size);
}

static void describes_itself(void)
{
    print_link(AT_FDCWD, "/proc/self/exe");
    print_link(open("/proc/thread-self", O_PATH), "exe");
    print_file("/proc/self/comm");
    arguments[0][0] = '*';
    print_file("/proc/self/cmdline");
    puts((char *)getauxval(AT_EXECFN));

    char text[16 * PAGE];
    size_t size = read_file("/proc/self/environ", text, sizeof text);
    assert(!memcmp(text, environ[0], size) && environ[0] + size == (char *)getauxval(AT_EXECFN));
    char **end = environ;
    while (*end++)
        ;
    size = read_file("/proc/self/auxv", text, sizeof text);
    assert(size && !memcmp(text, end, size));

    DIR *descriptors = opendir("/proc/self/fd");
    for (const struct dirent *entry; (entry = readdir(descriptors));)
        puts(entry->d_name);
}

static void is_started_from_memory(void)
{
    int fd = memfd_create("in memory", MFD_CLOEXEC);
    assert(sendfile(fd, open(arguments[0], O_RDONLY | O_CLOEXEC), NULL, 99 * MEGABYTE) > 0);
    fexecve(fd, describer, environ);
    abort();
}

static void is_started_from_folder(void)
{
    syscall(SYS_execveat, open(".", O_PATH | O_CLOEXEC), arguments[0], describer, environ, 0);
    abort();
}

static void outlives_its_file(void)
{
    assert(!rename(arguments[0], "moved") && !symlink("/proc/self/exe", "link"));
    print_link(AT_FDCWD, "/proc/self/exe");
    assert(!unlink("moved"));
    syscall(SYS_close_range, 3, ~0U, 0);
    for (int fd = 3; fd < 2000; fd++)
        assert(close(fd));
    print_link(AT_FDCWD, "link");
    fflush(stdout);
    execv("link", describer);
    abort();
}

static void is_seen_by_its_child(void)
{
    assert(!system("readlink /proc/$PPID/exe; cat /proc/$PPID/cmdline /proc/$PPID/comm"));
}

static void try_exec(int folder, const char *path, char *argument, int flags)
{
    syscall(SYS_execveat, folder, path, (char *[]){"name", argument, NULL}, environ, flags);
    printf("%.20s: %m\n", path);
}

static void try_script(const char *text)
{
    int fd = open("script", O_WRONLY | O_CREAT | O_TRUNC, 0777);
    assert(write(fd, text, strlen(text)) >= 0 && !close(fd));
    try_exec(AT_FDCWD, "script", NULL, 0);
}

static void fails_to_exec(void)
{
    static char long_text[40 * PAGE] = "#!";
    memset(long_text + 2, '/', sizeof long_text - 3);
    const char *scripts[] = {"", "#!", "#!/absent", "#!script", "#!/", long_text, "\177ELF"};
    for (size_t i = 0; i < sizeof scripts / sizeof *scripts; i++)
        try_script(scripts[i]);
    try_exec(AT_FDCWD, "/bin/true", long_text, 0);
    try_exec(AT_FDCWD, "/bin/true", (char *)8, 0);
    try_exec(AT_FDCWD, "/bin/true", NULL, 1);
    try_exec(AT_FDCWD, "/proc/self/exe", NULL, AT_SYMLINK_NOFOLLOW);
    try_exec(AT_FDCWD, "/bin/true/below", NULL, 0);
    try_exec(AT_FDCWD, "", NULL, 0);
    try_exec(99, "true", NULL, 0);
    try_exec(99, "", NULL, AT_EMPTY_PATH);
    int fd = open("script", O_WRONLY | O_TRUNC);
    assert(dprintf(fd, "#!/bin/true\n") > 0);
    try_exec(AT_FDCWD, "script", NULL, 0);
    close(fd);
    try_exec(open("script", O_RDONLY | O_CLOEXEC), "", NULL, AT_EMPTY_PATH);
}

static void run_rest(void)
{
    fflush(stdout);
    execvp(arguments[2], arguments + 2);
    abort();
}

static void fills_its_descriptors(void)
{
    assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 20}));
    int count = 0;
    while (open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0)
        count++;
    printf("%d\n", count);
    run_rest();
}

static void denies_writable_code(void)
{
    const int set_mdwe = 65, refuse_exec_gain = 1;
    if (prctl(set_mdwe, refuse_exec_gain, 0, 0, 0))
        exit(77);
    run_rest();
}

/* Takes NUMBER:FIRST:ACTION, and applies to any first argument if FIRST is -1. */
static void filters_a_call(void)
{
    unsigned number, action;
    int first;
    assert(sscanf(arguments++[2], "%u:%d:%x", &number, &first, &action) == 3);
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 0, first != -1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    assert(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    assert(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
    run_rest();
}

static long locked_megabytes(void)
{
    char text[2 * PAGE] = "";
    read_file("/proc/self/status", text, sizeof text - 1);
    return atol(strstr(text, "VmLck:") + strlen("VmLck:")) / 1024;
}

static void *do_nothing(void *argument)
{
    return argument;
}

static void locks_its_memory(void)
{
    pthread_attr_t small;
    assert(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 16 * PAGE));
    /* So that memory does not run out if the translator's is locked too. */
    if (mlockall(MCL_CURRENT | MCL_ONFAULT))
        exit(errno == ENOMEM || errno == EPERM ? 77 : 1);
    assert(locked_megabytes() < 4);
    for (int flags = MCL_CURRENT; flags <= (MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT); flags++) {
        uint8_t *before = map_pages(1, PROT_READ | PROT_WRITE), is_present[2];
        int result = mlockall(flags);
        uint8_t *after = map_pages(1, PROT_READ | PROT_WRITE);
        pthread_t thread;
        assert(!pthread_create(&thread, &small, do_nothing, NULL) && !pthread_join(thread, NULL));
        assert(!mincore(before, PAGE, is_present) && !mincore(after, PAGE, is_present + 1));
        printf("%d: %d %d %d\n", flags, result, is_present[0], is_present[1]);
        assert(locked_megabytes() < 4 && !munlockall());
    }
}

/* With a fixed layout, the translator's memory is here and none of a static program's is. */
static void clears_a_huge_range(void)
{
    void *start = (void *)0x100000000000;
    size_t size = 0x7f8000000000 - (size_t)start;
    if (getauxval(AT_SYSINFO_EHDR) < 0x7f8000000000)
        return;
    assert(madvise(start, size, MADV_DONTNEED) && errno == ENOMEM);
    assert(mprotect(start, size, PROT_NONE) && errno == ENOMEM);
    assert(mmap(start, size, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == start);
    assert(!munmap(start, size));
}

static void asks_for_all_addresses(void)
{
    assert(mmap(NULL, -PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    struct rlimit limit;
    assert(!getrlimit(RLIMIT_AS, &limit) && !setrlimit(RLIMIT_AS, &limit));
    assert(mmap(NULL, -PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
}

static void meets_its_limit(void)
{
    printf("%d %d\n", !malloc(20 * MEGABYTE), !malloc(300 * MEGABYTE));
}

static int call(const uint8_t *code)
{
    return ((int (*)(void))code)();
}

static void patches_itself_through_proc(void)
{
    uint8_t *code = map_pages(1, PROT_READ | PROT_EXEC);
    int fd = open("/proc/self/mem", O_RDWR);
    for (uint8_t answer = 1; answer < 5; answer++) {
        uint8_t bytes[] = {0xb8, answer, 0, 0, 0, 0xc3}; /* mov $answer, %eax; ret */
        lseek(fd, (off_t)code, SEEK_SET);
        if ((answer % 2 ? pwrite(fd, bytes, sizeof bytes, (off_t)code)
                        : writev(fd, &(struct iovec){bytes, sizeof bytes}, 1)) < 0)
            exit(77);
        assert(call(code) == answer);
    }
}

static void patches_itself_through_its_file(void)
{
    uint8_t bytes[] = {0xb8, 1, 0, 0, 0, 0xc3};
    int fd = memfd_create("code", 0);
    assert(write(fd, bytes, sizeof bytes) > 0);
    uint8_t *code = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    assert(call(code) == 1 && pwrite(fd, "\2", 1, 1) == 1 && call(code) == 2);
    assert(!mprotect(code, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) && call(code) == 2);
    struct iovec from = {"\3", 1}, to = {code + 1, 1};
    printf("%zd\n", process_vm_writev(getpid(), &from, 1, &to, 1, 0));
    printf("%d\n", call(code));
}

static void discards_its_patch(void)
{
    const int dontneed_locked = 24;
    uint8_t bytes[] = {0xb8, 1, 0, 0, 0, 0xc3};
    assert(write(creat("code", 0600), bytes, sizeof bytes) > 0);
    uint8_t *code =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, open("code", O_RDONLY), 0);
    code[1] = 2;
    if (mprotect(code, PAGE, PROT_READ | PROT_EXEC) || call(code) != 2 ||
        madvise(code, PAGE, dontneed_locked))
        exit(77);
    assert(call(code) == 1);
}

static void pokes_its_child(void)
{
    static long word;
    int status;
    pid_t child = fork();
    if (!child)
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) ? 77 : raise(SIGSTOP));
    if (wait(&status) < 0 || !WIFSTOPPED(status))
        exit(77);
    assert(!ptrace(PTRACE_POKETEXT, child, &word, 1) && !ptrace(PTRACE_DETACH, child, 0, 0));
    wait(NULL);
}

MAIN(CASE(patches_itself_through_its_file), CASE(discards_its_patch), CASE(pokes_its_child),
     CASE(describes_itself), CASE(is_started_from_memory), CASE(is_started_from_folder),
     CASE(outlives_its_file), CASE(is_seen_by_its_child), CASE(fails_to_exec),
     CASE(fills_its_descriptors), CASE(denies_writable_code), CASE(filters_a_call),
     CASE(locks_its_memory), CASE(clears_a_huge_range), CASE(asks_for_all_addresses),
     CASE(meets_its_limit), CASE(patches_itself_through_proc))
