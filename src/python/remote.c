#include "python/remote.h"

#include "base/error.h"
#include "base/scope.h"

#include <string.h>
#include <sys/uio.h>

enum {
    BATCH = 256
};

/* Returns how many of the blocks it added, which are the first ones, or a negative errno value. */
static ssize_t fetch(struct remote *remote, const uint64_t *addresses, size_t count)
{
    size_t first = remote->blocks.count, runs = 0;
    if (first + count > REMOTE_BLOCK_LIMIT)
        return -E2BIG;
    if (!ARRAY_RESERVE(&remote->blocks, first + count))
        return -ENOMEM;
    struct iovec here[BATCH], there[BATCH];
    for (size_t i = 0; i < count; i++) {
        here[i] = (struct iovec){remote->blocks.items[first + i].bytes, REMOTE_BLOCK_SIZE};
        if (i && addresses[i] == addresses[i - 1] + REMOTE_BLOCK_SIZE)
            there[runs - 1].iov_len += REMOTE_BLOCK_SIZE;
        else
            there[runs++] = (struct iovec){(void *)(uintptr_t)addresses[i], REMOTE_BLOCK_SIZE};
    }
    ssize_t size = process_vm_readv(remote->tid, here, count, there, runs, 0);
    if (size < REMOTE_BLOCK_SIZE)
        return size < 0 ? -errno : -EFAULT;
    for (ssize_t i = 0; i < size / REMOTE_BLOCK_SIZE; i++) {
        remote->blocks.items[remote->blocks.count].is_used = false;
        if (!map_put(&remote->numbers, addresses[i], remote->blocks.count++))
            return -ENOMEM;
    }
    return size / REMOTE_BLOCK_SIZE;
}

static int by_address(const void *left, const void *right)
{
    return ORDER_OF(*(const uint64_t *)left, *(const uint64_t *)right);
}

void remote_begin(struct remote *remote, pid_t tid, block_list *used)
{
    map_free(&remote->numbers);
    remote->blocks.count = 0;
    remote->tid = tid;
    remote->failure = 0;
    remote->used = used;
    ARRAY_SORT(used, by_address);
    for (size_t done = 0; done < used->count;) {
        ssize_t fetched = fetch(remote, used->items + done, MIN(used->count - done, BATCH));
        if (fetched < 0)
            break;
        done += fetched;
    }
    used->count = 0;
}

static const uint8_t *block_at(struct remote *remote, uint64_t address)
{
    const uint64_t *number = map_find(&remote->numbers, address);
    ssize_t fetched = number ? 0 : fetch(remote, &address, 1);
    if (fetched < 0) {
        remote->failure = (int)fetched;
        return NULL;
    }
    struct remote_block *block =
        number ? &remote->blocks.items[*number] : ARRAY_LAST(&remote->blocks);
    if (!block->is_used)
        block->is_used = ARRAY_PUSH(remote->used, address);
    return block->bytes;
}

void remote_read(struct remote *remote, uint64_t address, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t within = (address + done) % REMOTE_BLOCK_SIZE;
        size_t part = MIN(size - done, REMOTE_BLOCK_SIZE - within);
        const uint8_t *block = remote->failure ? NULL : block_at(remote, address + done - within);
        if (!block) {
            memset(bytes, 0, size);
            return;
        }
        memcpy((uint8_t *)bytes + done, block + within, part);
        done += part;
    }
}

void remote_free(struct remote *remote)
{
    map_free(&remote->numbers);
    array_free(&remote->blocks);
}
