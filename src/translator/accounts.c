#include "translator/accounts.h"

#include "base/array.h"
#include "translator/profile.h"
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
    pid_t living = SYSTEM(getpid, 0);
    for (struct account *account = arena->accounts; account < accounts_end(); account++) {
        if (account->state != ACCOUNT_OPEN || !own_namespace ||
            account->pid_namespace != own_namespace || account->pid == living)
            continue;
        if (SYSTEM(kill, account->pid, 0) == -ESRCH)
            account_close(account);
        else
            living = account->pid;
    }
}

uint32_t arena_take_slab(void)
{
    for (uint32_t number = 1; number < arena->slab_count; number++) {
        if (arena->is_slab_taken[number] || atomic_exchange(&arena->is_slab_taken[number], true))
            continue;
        if (number % SLABS_BETWEEN_SWEEPS == 0)
            close_abandoned_accounts();
        return number;
    }
    stop_program("the command has more threads and processes than the exact engine has room for");
}

struct image_slab *image_create(const struct image_slab *original)
{
    struct image_slab *created = arena_slab(arena, arena_take_slab());
    created->users = 0;
    created->number = ++arena->last_image;
    created->block_count = original ? original->block_count : 0;
    created->profile_slab = arena->keeps_profile ? arena_take_slab() : 0;
    if (created->profile_slab) /* a thread may have left its slots there */
        ((struct profile_slab *)arena_slab(arena, created->profile_slab))->size = 0;
    if (original)
        memcpy(created->weights, original->weights, original->block_count * sizeof(struct weights));
    if (original && original->profile_slab) {
        const struct profile_slab *profile = arena_slab(arena, original->profile_slab);
        memcpy(arena_slab(arena, created->profile_slab), profile,
               sizeof profile->size + profile->size);
    }
    return created;
}

uint32_t image_add_block(struct weights weights, const struct region *region, uint64_t address,
                         const uint8_t *lengths)
{
    uint32_t number = image->block_count, count = weights.of[ENGINE_INSTRUCTIONS];
    if (number == MAX_BLOCKS)
        stop_program("it ran or rewrote more code than the exact engine has room for");
    if (image->profile_slab)
        profile_add_block(number, region, address, lengths, count);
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
    account->thread_slab = arena_take_slab();
    account->image_slab = ((char *)owner - (char *)arena) / SLAB_SIZE;
    account->image = owner->number;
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

/* Its next user may be a thread, which would take what is left for counts. */
static void free_image(uint32_t slab)
{
    struct image_slab *ended = arena_slab(arena, slab);
    if (ended->profile_slab) {
        struct profile_slab *profile = arena_slab(arena, ended->profile_slab);
        memset(profile, 0, sizeof profile->size + profile->size);
        arena->is_slab_taken[ended->profile_slab] = false;
    }
    memset(ended->weights, 0, ended->block_count * sizeof *ended->weights);
    arena->is_slab_taken[slab] = false;
}

void account_close(struct account *account)
{
    uint32_t open = ACCOUNT_OPEN;
    if (!atomic_compare_exchange_strong(&account->state, &open, ACCOUNT_CLOSING) ||
        (arena->keeps_profile && !profile_extract(account)))
        return;
    struct image_slab *owner = arena_slab(arena, account->image_slab);
    struct thread_slab *slab = arena_slab(arena, account->thread_slab);
    size_t block_count = owner->block_count;
    add_block_counts(account->totals, owner, slab, block_count);
    account->state = ACCOUNT_CLOSED;
    if (arena->is_profile_being_read)
        return;
    memset(slab->calls, 0, sizeof slab->calls);
    memset(slab->runs, 0, block_count * sizeof *slab->runs);
    arena->is_slab_taken[account->thread_slab] = false;
    if (!--owner->users)
        free_image(account->image_slab);
}

void accounts_close_after_exec(const struct account *caller)
{
    const struct image_slab *former = arena_slab(arena, caller->image_slab);
    /* The newest come first, and the search ends with the image's last user. */
    for (struct account *account = accounts_end(); former->users && account-- > arena->accounts;)
        if (account->image_slab == caller->image_slab && account->pid == caller->pid)
            account_close(account);
}
