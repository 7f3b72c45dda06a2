#include "translator/accounts.h"

#include "base/array.h"
#include "translator/system.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

enum {
    SLABS_BETWEEN_SWEEPS = 64
};

struct arena *arena;
int arena_segment;
struct image_slab *image;
bool image_is_ignored;

bool arena_attach(int segment)
{
    long start = SYSTEM(shmat, segment);
    if (is_failure(start) || ((struct arena *)start)->version != ARENA_VERSION)
        return false;
    arena = (struct arena *)start;
    arena_segment = segment;
    SYSTEM(madvise, arena, (size_t)arena->slab_count * SLAB_SIZE, MADV_DONTDUMP);
    return true;
}

void report_failure(const char *reason)
{
    char name[16] = "";
    SYSTEM(prctl, PR_GET_NAME, name);
    if (!arena->failures++)
        format_text(arena->failure, sizeof arena->failure, "%s %s", name, reason);
}

void withdraw_failure(void)
{
    arena->failures--;
}

void stop_program(const char *reason)
{
    char text[sizeof arena->failure];
    format_text(text, sizeof text, "was stopped, because %s", reason);
    report_failure(text);
    for (;;)
        SYSTEM(exit_group, EXIT_ENGINE_FAILURE);
}

void *checked_memory(void *memory)
{
    if (!memory)
        stop_program("the translator ran out of memory or of address space (ulimit -v)");
    return memory;
}

/* 0 if it is not known. */
static uint32_t pid_namespace(void)
{
    struct stat status = {0};
    SYSTEM(stat, "/proc/self/ns/pid", &status);
    return status.st_ino;
}

static struct account *accounts_end(void)
{
    return arena->accounts + MIN(arena->last_account + 1, MAX_ACCOUNTS);
}

/* A thread that is killed, or is running when another ends its process, leaves its account open. */
static void close_abandoned_accounts(void)
{
    uint32_t own_namespace = pid_namespace();
    for (struct account *account = arena->accounts; account < accounts_end(); account++)
        if (account->state == ACCOUNT_OPEN && own_namespace &&
            account->pid_namespace == own_namespace && SYSTEM(kill, account->pid, 0) == -ESRCH)
            account_close(account);
}

static uint32_t take_slab(void)
{
    for (uint32_t number = 1; number < arena->slab_count; number++) {
        if (arena->is_slab_taken[number] || atomic_exchange(&arena->is_slab_taken[number], true))
            continue;
        if (number % SLABS_BETWEEN_SWEEPS == 0 && !arena->keeps_profile)
            close_abandoned_accounts();
        return number;
    }
    stop_program("the command has more threads and processes than the exact engine has room for");
}

struct image_slab *image_create(const struct image_slab *original)
{
    struct image_slab *created = arena_slab(arena, take_slab());
    created->users = 0;
    created->block_count = original ? original->block_count : 0;
    created->profile_slab = arena->keeps_profile ? take_slab() : 0;
    if (original)
        memcpy(created->weights, original->weights, original->block_count * sizeof(struct weights));
    if (original && original->profile_slab) {
        const struct profile_slab *profile = arena_slab(arena, original->profile_slab);
        memcpy(arena_slab(arena, created->profile_slab), profile,
               sizeof profile->size + profile->size);
    }
    return created;
}

static void *add_profile_entry(struct profile_entry entry)
{
    struct profile_slab *profile = arena_slab(arena, image->profile_slab);
    if (profile->size + profile_entry_size(entry.size) > sizeof profile->entries)
        stop_program("it ran more code than an exact profile has room for");
    struct profile_entry *added = (struct profile_entry *)(profile->entries + profile->size);
    *added = entry;
    profile->size += profile_entry_size(entry.size);
    return added + 1;
}

static void add_profile_mapping(const struct region *region)
{
    static struct region last;
    if (last.start == region->start && last.end == region->end && last.path == region->path &&
        last.offset == region->offset)
        return;
    last = *region;
    const char *path = region->path ?: "//anon";
    size_t path_size = strlen(path) + 1;
    struct profile_mapping *mapping =
        add_profile_entry((struct profile_entry){region->start, true, sizeof *mapping + path_size});
    mapping->size = region->end - region->start;
    mapping->offset = region->offset;
    memcpy(mapping->path, path, path_size);
}

uint32_t image_add_block(struct weights weights, const struct region *region, uint64_t address,
                         const uint8_t *lengths)
{
    uint32_t number = image->block_count, count = weights.of[ENGINE_INSTRUCTIONS];
    if (number == MAX_BLOCKS)
        stop_program("it ran or rewrote more code than the exact engine has room for");
    if (image->profile_slab) {
        if (region)
            add_profile_mapping(region);
        memcpy(add_profile_entry((struct profile_entry){address, false, count}), lengths, count);
    }
    image->weights[number] = weights;
    atomic_store_explicit(&image->block_count, number + 1, memory_order_release);
    return number;
}

struct account *account_open(struct image_slab *owner)
{
    uint32_t number = ++arena->last_account;
    if (number >= MAX_ACCOUNTS)
        stop_program("the command started more threads and programs than the exact engine counts");
    struct account *account = &arena->accounts[number];
    account->thread_slab = take_slab();
    account->image_slab = ((char *)owner - (char *)arena) / SLAB_SIZE;
    owner->users++;
    account->state = ACCOUNT_OPEN;
    return account;
}

void account_identify(struct account *account)
{
    account_rename(account);
    account->pid = SYSTEM(getpid, 0);
    account->tid = SYSTEM(gettid, 0);
    account->pid_namespace = pid_namespace();
}

void account_rename(struct account *account)
{
    SYSTEM(prctl, PR_GET_NAME, account->command);
}

void account_close(struct account *account)
{
    uint32_t open = ACCOUNT_OPEN;
    if (arena->keeps_profile ||
        !atomic_compare_exchange_strong(&account->state, &open, ACCOUNT_CLOSING))
        return;
    struct image_slab *owner = arena_slab(arena, account->image_slab);
    struct thread_slab *slab = arena_slab(arena, account->thread_slab);
    size_t block_count = owner->block_count;
    add_block_counts(account->totals, owner, slab, block_count);
    account->state = ACCOUNT_CLOSED;
    memset(slab->calls, 0, sizeof slab->calls);
    memset(slab->runs, 0, block_count * sizeof *slab->runs);
    arena->is_slab_taken[account->thread_slab] = false;
    if (--owner->users)
        return;
    /* Its next user may be a thread, which would take the weights for counts. */
    memset(owner->weights, 0, owner->block_count * sizeof *owner->weights);
    arena->is_slab_taken[account->image_slab] = false;
}

void accounts_close_after_exec(const struct account *caller)
{
    const struct image_slab *former = arena_slab(arena, caller->image_slab);
    /* The newest come first, and the search ends with the image's last user. */
    for (struct account *account = accounts_end(); former->users && account-- > arena->accounts;)
        if (account->image_slab == caller->image_slab && account->pid == caller->pid)
            account_close(account);
}
