/* Giving garbage's space back. The static functions run with `recording` and `lock`, and give up
 * `lock` while they wait for the disk. */
#include "engine/block/store.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    PAGE_BYTES = 4096
};

struct gap {
    uint64_t begin, end;
};

typedef TFS_LIST(struct gap) gap_list;

/* It needs no record, so it works on a full disk. Files that a failure leaves behind hold only
 * blocks that nobody will find, and go at the next start-up. */
static int remove_container(struct tfs_container *container, struct tfs_error *error)
{
    struct tfs_blocks *store = container->store;
    uint64_t number = container->number;
    DL_DELETE(store->containers, container);
    if (store->active == container)
        store->active = NULL;
    while (container->users > 0)
        tfs_wait(&store->lock);
    tfs_container_destroy(container);
    tfs_unlock(&store->lock);
    int code = tfs_container_remove_files(store, number, error);
    tfs_lock(&store->lock);
    return code;
}

/* Marks the garbage as `deleting`, and makes that durable. */
static int record_deletions(struct tfs_container *container, struct tfs_error *error)
{
    struct tfs_buffer frame = {0};
    bool any = false;
    tfs_records_begin(&frame, container->number, container->metadata_bytes);
    for (struct tfs_block *block = container->blocks; block != NULL; block = block->next) {
        if (block->entry.live || block->deleting || block->state != TFS_BLOCK_RECORDED)
            continue;
        tfs_records_put_deletion(&frame, &block->entry.place);
        block->deleting = any = true;
    }
    tfs_unlock(&container->store->lock);
    int code = any ? tfs_container_record(container, &frame, error) : 0;
    tfs_lock(&container->store->lock);
    tfs_buffer_destroy(&frame);
    for (struct tfs_block *block = container->blocks; block != NULL; block = block->next) {
        if (block->deleting && code == 0)
            block->state = TFS_BLOCK_WRITTEN;
        block->deleting = false;
    }
    return code;
}

/* Garbage that no record calls live. */
static bool is_free(const struct tfs_block *block)
{
    return !block->entry.live && block->state != TFS_BLOCK_RECORDED;
}

/* Blocks share pages, so a page is freed only by punching the whole gap around a dead block. */
static int find_gaps(const struct tfs_container *container, gap_list *gaps, struct tfs_error *error)
{
    struct gap gap = {TFS_HEADER_BYTES, 0};
    bool fresh = false;
    for (const struct tfs_block *block = container->blocks;; block = block->next) {
        if (block != NULL && is_free(block)) {
            fresh = true;
            continue;
        }
        gap.end = block != NULL ? block->entry.place.offset : container->end;
        uint64_t size = gap.end - gap.begin;
        if ((fresh && size > 0) || (container->unswept && size >= PAGE_BYTES))
            TFS_TRY(TFS_PUSH(gaps, gap, error));
        if (block == NULL)
            return 0;
        gap.begin = gap.end + block->entry.place.length;
        fresh = false;
    }
}

static int punch_gaps(struct tfs_container *container, const gap_list *gaps,
                      struct tfs_error *error)
{
    TFS_TRY(tfs_container_enter(container, error));
    tfs_unlock(&container->store->lock);
    int code = 0;
    for (size_t i = 0; code == 0 && i < gaps->count; i++) {
        struct gap gap = gaps->items[i];
        code = tfs_file_punch(container->data, gap.begin, gap.end - gap.begin, error);
    }
    tfs_lock(&container->store->lock);
    tfs_container_leave(container);
    /* Without holes, the space comes back when the container goes. */
    return code == EOPNOTSUPP ? 0 : code;
}

static int collect_container(struct tfs_container *container, struct tfs_error *error)
{
    TFS_TRY(record_deletions(container, error));
    gap_list gaps = {0};
    int code = find_gaps(container, &gaps, error);
    for (struct tfs_block *block = container->blocks, *next; block != NULL; block = next) {
        next = block->next;
        if (is_free(block))
            tfs_container_drop(container, block);
    }
    container->unswept = false;
    if (code == 0 && gaps.count > 0)
        code = punch_gaps(container, &gaps, error);
    free(gaps.items);
    return code;
}

static struct tfs_container *find_empty(const struct tfs_blocks *store)
{
    struct tfs_container *each = store->containers;
    while (each != NULL && !(each->has_garbage && each->live_count == 0))
        each = each->next;
    return each;
}

static int collect_all(struct tfs_blocks *store, struct tfs_error *error)
{
    /* Whole containers go first: on a full disk, that makes room for the others' records. */
    for (struct tfs_container *empty; (empty = find_empty(store)) != NULL;)
        TFS_TRY(remove_container(empty, error));
    for (struct tfs_container *each = store->containers; each != NULL; each = each->next) {
        /* One that emptied just now is left for the next call. */
        if (!each->has_garbage || each->live_count == 0)
            continue;
        if (store->failure.code != 0) {
            *error = store->failure;
            return tfs_error_code(error);
        }
        each->has_garbage = false;
        int code = collect_container(each, error);
        if (code != 0) {
            each->has_garbage = each->unswept = true;
            return code;
        }
    }
    return 0;
}

int tfs_blocks_collect(struct tfs_blocks *blocks, struct tfs_error *error)
{
    if (!blocks->has_garbage)
        return 0;
    tfs_lock(&blocks->recording);
    tfs_lock(&blocks->lock);
    int code = collect_all(blocks, error);
    /* The flag falls only now, so that a second caller waits until the space is back. */
    bool left = false;
    for (const struct tfs_container *each = blocks->containers; each != NULL; each = each->next)
        left |= each->has_garbage;
    blocks->has_garbage = left;
    tfs_unlock(&blocks->lock);
    tfs_unlock(&blocks->recording);
    return code;
}
