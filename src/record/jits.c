#include "record/jits.h"

#include "base/scope.h"
#include "object/jit.h"
#include "os/clock.h"
#include "os/proc/tasks.h"

#define READ_EVERY_NS (10 * NS_PER_MS)
/* A map that has not appeared by then is looked for less often. */
#define YOUTH_NS NS_PER_SECOND
#define SEEK_EVERY_NS (200 * NS_PER_MS)

enum {
    EXPORTS_APART = 64
};

struct jit {
    pid_t pid;
    struct task_identity identity;
    struct object *object;
    struct jit_file map, dump;
    uint64_t followed_ns; /* since when, or 0 once its program has ended */
    struct map addresses; /* that were sampled, in it or in a child that has its code */
    struct jit *parent;
    size_t users; /* itself until it ends, its children, and a borrower */
    bool is_lent;
};

#define JITS_EACH(jit, jits)                                                                       \
    MAP_EACH (entry_, &(jits)->by_process)                                                         \
        for (struct jit * (jit) = (struct jit *)(uintptr_t)entry_->value; jit; (jit) = NULL)

static struct jit *jit_of(const struct jits *jits, pid_t pid)
{
    const uint64_t *entry = map_find(&jits->by_process, pid);
    return entry ? (struct jit *)(uintptr_t)*entry : NULL;
}

static void free_jit(struct jit *jit)
{
    jit_file_close(&jit->map);
    jit_file_close(&jit->dump);
    object_close(jit->object);
    map_free(&jit->addresses);
    free(jit);
}

/* Reading */

static void open_file(struct jits *jits, struct jit *jit, struct jit_file *file, const char *path)
{
    /* A server may have changed its user since it was last looked at. */
    task_read_identity(jit->pid, &jit->identity);
    uid_t owner = jit->identity.owner;
    if (jit_file_open(file, roots_prefix(jits->roots, jit->pid).text, path, owner, NULL) < 0 &&
        !roots_is_foreign(jits->roots, jit->pid))
        jit_file_open(file, "", path, owner, NULL);
}

static void open_map(struct jits *jits, struct jit *jit)
{
    open_file(jits, jit, &jit->map, FORMATTED(JIT_MAP_PATH, jit->identity.inner_pid));
    /* An earlier process of this number may have left one. Files' times are coarse. */
    const struct timespec *modified = &jit->map.modified;
    if (modified->tv_sec * NS_PER_SECOND + modified->tv_nsec + NS_PER_SECOND <
        jit->identity.started_ns)
        jit_file_close(&jit->map);
}

static int read_files(struct jits *jits, struct jit *jit, uint64_t now, bool is_last)
{
    struct stat status;
    if (jit->map.is_open && !fstat(jit->map.fd, &status) && !status.st_nlink) {
        if (jit_file_read(&jit->map, jit->object, now, false) < 0)
            return FAIL_MEMORY(jits->output->error);
        jit_file_close(&jit->map); /* another may take its place */
    }
    if (!jit->map.is_open)
        open_map(jits, jit);
    if (jit_file_read(&jit->map, jit->object, now, is_last) < 0 ||
        jit_file_read(&jit->dump, jit->object, now, is_last) < 0)
        return FAIL_MEMORY(jits->output->error);
    return 0;
}

static uint64_t next_read_of(const struct jit *jit)
{
    bool is_eager = jit->map.is_open || jit->map.looked_ns < jit->followed_ns + YOUTH_NS;
    return jit->followed_ns ? jit->map.looked_ns + (is_eager ? READ_EVERY_NS : SEEK_EVERY_NS) : 0;
}

int jits_read(struct jits *jits)
{
    uint64_t now = jits->next_read_ns ? clock_now_ns() : 0;
    if (now <= jits->next_read_ns)
        return 0;
    jits->next_read_ns = 0;
    JITS_EACH(jit, jits)
    {
        /* Those that are nearly due go along, so that many processes cost no more wake-ups. */
        if (jit->followed_ns && next_read_of(jit) < now + READ_EVERY_NS)
            TRY(read_files(jits, jit, clock_now_ns(), false));
        jits->next_read_ns = clock_sooner(jits->next_read_ns, next_read_of(jit));
    }
    return 0;
}

/* Exporting */

bool jits_keep(struct jits *jits, pid_t pid, uint64_t address)
{
    struct jit *jit = jit_of(jits, pid);
    for (int i = 0; jit && i < JIT_LINEAGE_LIMIT && !map_find(&jit->addresses, address); i++) {
        if (!map_upsert(&jit->addresses, address))
            return false;
        jit = jit->parent;
    }
    return true;
}

static int export_code(struct jits *jits, struct jit *jit)
{
    MAP_EACH (address, &jit->addresses)
        jit_keep(jit->object, address->key);
    return output_names(jits->output, jit->object);
}

/* Any address may have got new code, so an export looks at them all. Early ones serve a recorder
 * that is killed. */
int jits_export(struct jits *jits, bool is_last)
{
    uint64_t count = ++jits->exports;
    if (!is_last && count & (count - 1) && count % EXPORTS_APART)
        return 0;
    JITS_EACH(jit, jits)
    {
        TRY(is_last && jit->followed_ns ? read_files(jits, jit, clock_now_ns(), true) : 0);
        TRY(export_code(jits, jit));
    }
    return 0;
}

struct object *jits_lend(struct jits *jits, const char *path)
{
    const char *number = strchr(path, '-');
    struct jit *jit = number ? jit_of(jits, (pid_t)strtol(number + 1, NULL, 10)) : NULL;
    if (!jit || strcmp(path, object_path(jit->object)) != 0)
        return NULL;
    jit->users += !EXCHANGE(jit->is_lent, true);
    return jit->object;
}

/* Processes */

static struct jit *follow(struct jits *jits, pid_t pid)
{
    struct jit *jit = jit_of(jits, pid);
    if (!jit) {
        jit = calloc(1, sizeof *jit);
        if (!jit || !(jit->object = jit_create(pid)) ||
            !map_put(&jits->by_process, pid, (uintptr_t)jit)) {
            if (jit)
                free_jit(jit);
            return NULL;
        }
    }
    if (!jit->followed_ns) {
        jit->pid = pid;
        jit->users++;
        jit->followed_ns = clock_now_ns();
        jit->identity = (struct task_identity){pid, .owner = -1};
        task_read_identity(pid, &jit->identity);
        jits->next_read_ns = clock_sooner(jits->next_read_ns, jit->followed_ns + READ_EVERY_NS);
    }
    return jit;
}

int jits_add(struct jits *jits, pid_t pid, const char *path, uint64_t time)
{
    struct jit *known = jit_of(jits, pid);
    bool is_new = !known || !known->followed_ns, is_dump = jit_path_is_dump(path);
    struct jit *jit = follow(jits, pid);
    if (!jit)
        return FAIL_MEMORY(jits->output->error);
    if (is_dump && !jit->dump.is_open)
        open_file(jits, jit, &jit->dump, path);
    if (!is_new && !is_dump)
        return 0;
    /* What the files hold at an attach was there before any sample. */
    uint64_t now = clock_now_ns();
    if (!time)
        jit->map.looked_ns = jit->dump.looked_ns = 0;
    TRY(read_files(jits, jit, time ? now : 0, false));
    jit->map.looked_ns = jit->dump.looked_ns = now;
    return 0;
}

static int release(struct jits *jits, struct jit *jit)
{
    int result = 0;
    while (jit && !--jit->users) {
        result = result ?: export_code(jits, jit);
        map_remove(&jits->by_process, jit->pid);
        free_jit(EXCHANGE(jit, jit->parent));
    }
    return result;
}

int jits_fork(struct jits *jits, pid_t parent, pid_t child)
{
    struct jit *source = jit_of(jits, parent);
    if (!source || !source->followed_ns)
        return 0;
    struct jit *jit = follow(jits, child);
    if (!jit)
        return FAIL_MEMORY(jits->output->error);
    source->users++;
    return release(jits, EXCHANGE(jit->parent, source));
}

int jits_end(struct jits *jits, pid_t pid)
{
    struct jit *jit = jit_of(jits, pid);
    if (!jit || !jit->followed_ns)
        return 0;
    TRY(read_files(jits, jit, clock_now_ns(), true));
    jit_file_close(&jit->map);
    jit_file_close(&jit->dump);
    jit->followed_ns = 0;
    return release(jits, jit);
}

void jits_free(struct jits *jits)
{
    JITS_EACH(jit, jits)
    free_jit(jit);
    map_free(&jits->by_process);
}
