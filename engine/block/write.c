/* Making blocks, and making them durable. */
#include "engine/block/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <utlist.h>

enum {
    IDS_PER_RESERVATION = 100000,
    MAX_UNSYNCED_CONTAINERS = 8, /* each holds a descriptor */
    /* Writing smaller blocks back early would write their shared pages again and again. */
    WRITE_BACK_BYTES = 32 * 1024,
};

static bool has_container(const struct tfs_blocks *store)
{
    return store->active != NULL && store->active->end < TFS_CONTAINER_BYTES &&
           store->active->created_count < TFS_CONTAINER_BLOCKS;
}

static int reserve_ids(struct tfs_blocks *store, uint64_t limit, struct tfs_error *error)
{
    TFS_TRY(tfs_block_ids_store(store, limit, error));
    tfs_lock(&store->lock);
    store->id_limit = limit;
    tfs_unlock(&store->lock);
    return 0;
}

static int bound_unsynced(struct tfs_blocks *store, struct tfs_error *error)
{
    size_t count = 0;
    tfs_lock(&store->lock);
    for (const struct tfs_container *each = store->containers; each != NULL; each = each->next)
        count += each->unsynced;
    tfs_unlock(&store->lock);
    return count >= MAX_UNSYNCED_CONTAINERS ? tfs_blocks_sync(store, error) : 0;
}

static int start_container(struct tfs_blocks *store, struct tfs_error *error)
{
    TFS_TRY(bound_unsynced(store, error));
    struct tfs_container *container = tfs_container_new(store, store->next_container);
    if (container == NULL)
        return tfs_no_memory(error);
    container->metadata_settled = true;
    int code = tfs_container_make_files(store, container->number, error);
    tfs_lock(&store->lock);
    if (code == 0) {
        DL_APPEND(store->containers, container);
        store->active = container;
        store->next_container++;
    } else {
        tfs_container_destroy(container);
    }
    tfs_unlock(&store->lock);
    return code;
}

static int grow(struct tfs_blocks *store, struct tfs_error *error)
{
    tfs_lock(&store->growing);
    tfs_lock(&store->lock);
    uint64_t next_id = store->next_id;
    bool needs_ids = next_id >= store->id_limit;
    bool needs_container = !has_container(store);
    tfs_unlock(&store->lock);
    int code = needs_ids ? reserve_ids(store, next_id + IDS_PER_RESERVATION, error) : 0;
    if (code == 0 && needs_container)
        code = start_container(store, error);
    tfs_unlock(&store->growing);
    return code;
}

/* Gives the block an id and a range, and enters its container. With `lock`. */
static int place_block(struct tfs_blocks *store, struct tfs_block_entry *entry,
                       struct tfs_block **out, struct tfs_error *error)
{
    while (!has_container(store) || store->next_id >= store->id_limit) {
        tfs_unlock(&store->lock);
        int code = grow(store, error);
        tfs_lock(&store->lock);
        TFS_TRY(code);
    }
    struct tfs_container *container = store->active;
    entry->place.id = store->next_id++;
    entry->place.container = container->number;
    entry->place.offset = container->end;
    TFS_TRY(tfs_container_enter(container, error));
    int code = tfs_container_add(container, entry, out, error);
    if (code != 0) {
        tfs_container_leave(container);
        return code;
    }
    container->end += entry->place.length;
    container->created_count++;
    return 0;
}

/* Leaves the container, which the caller has entered. */
static int write_data(struct tfs_block *block, uint64_t offset, struct tfs_slice bytes,
                      struct tfs_error *error)
{
    struct tfs_container *container = block->container;
    offset += block->entry.place.offset;
    int code = tfs_file_write(container->data, offset, bytes.data, bytes.size, error);
    if (code == 0 && bytes.size >= WRITE_BACK_BYTES)
        tfs_file_write_back(container->data, offset, bytes.size);

    tfs_lock(&container->store->lock);
    if (code == 0) {
        container->filled |= block->state != TFS_BLOCK_WRITING;
        container->unsynced = true;
        if (block->state == TFS_BLOCK_WRITING)
            block->state = TFS_BLOCK_WRITTEN;
    }
    if (code == 0 && bytes.size > 0)
        container->data_bytes = TFS_MAX(container->data_bytes, offset + bytes.size);
    tfs_container_leave(container);
    tfs_unlock(&container->store->lock);
    return code;
}

/* `bytes` are its last. */
static int make_block(struct tfs_blocks *blocks, uint64_t length, struct tfs_slice bytes,
                      const struct tfs_block_label *label, struct tfs_block **out,
                      struct tfs_error *error)
{
    struct tfs_block_entry entry = {
        .place.length = length,
        .table_id = label->table_id,
        .tablet_id = label->tablet_id,
        .rowset_id = label->rowset_id,
        .live = true,
    };
    snprintf(entry.part, sizeof entry.part, "%s", label->part != NULL ? label->part : "");
    struct tfs_block *block = NULL;
    tfs_lock(&blocks->lock);
    int code = place_block(blocks, &entry, &block, error);
    tfs_unlock(&blocks->lock);
    TFS_TRY(code);
    code = write_data(block, length - bytes.size, bytes, error);
    if (code != 0) {
        tfs_block_release(block);
        return code;
    }
    *out = block;
    return 0;
}

int tfs_blocks_create(struct tfs_blocks *blocks, struct tfs_slice bytes,
                      const struct tfs_block_label *label, struct tfs_block **out,
                      struct tfs_error *error)
{
    return make_block(blocks, bytes.size, bytes, label, out, error);
}

int tfs_blocks_allocate(struct tfs_blocks *blocks, uint64_t length,
                        const struct tfs_block_label *label, struct tfs_block **out,
                        struct tfs_error *error)
{
    /* The file must reach the end of every block, so that all of one can be read. */
    return make_block(blocks, length, (struct tfs_slice){"", 1}, label, out, error);
}

int tfs_block_write(struct tfs_block *block, uint64_t offset, struct tfs_slice bytes,
                    struct tfs_error *error)
{
    const struct tfs_block_place *place = &block->entry.place;
    if (offset > place->length || bytes.size > place->length - offset)
        return tfs_fail(error, EIO, "a write is not inside block %" PRIu64, place->id);
    struct tfs_blocks *store = block->container->store;
    tfs_lock(&store->lock);
    int code = tfs_container_enter(block->container, error);
    tfs_unlock(&store->lock);
    return code != 0 ? code : write_data(block, offset, bytes, error);
}

/* Marks the blocks that this sync covers and encodes their records. False if there are none. */
static bool begin_recording(struct tfs_container *container, struct tfs_buffer *frame)
{
    bool any = false;
    tfs_records_begin(frame, container->number, container->metadata_bytes);
    for (struct tfs_block *block = container->unrecorded; block != NULL; block = block->next) {
        if (block->state != TFS_BLOCK_WRITTEN || !block->entry.live)
            continue;
        block->state = TFS_BLOCK_RECORDING;
        tfs_records_put_creation(frame, &block->entry);
        any = true;
    }
    container->unsynced = container->filled = false;
    return any;
}

static void end_recording(struct tfs_container *container, bool recorded)
{
    for (struct tfs_block *block = container->unrecorded; block != NULL; block = block->next)
        if (block->state == TFS_BLOCK_RECORDING)
            block->state = recorded ? TFS_BLOCK_RECORDED : TFS_BLOCK_WRITTEN;
    while (container->unrecorded != NULL && container->unrecorded->state == TFS_BLOCK_RECORDED)
        container->unrecorded = container->unrecorded->next;
    container->unsynced |= !recorded;
}

/* With `recording` and `lock`; it gives up `lock` while it waits for the disk. */
static int sync_container(struct tfs_container *container, struct tfs_error *error)
{
    struct tfs_blocks *store = container->store;
    struct tfs_buffer frame = {0};
    int code = 0;
    TFS_TRY(tfs_container_enter(container, error));
    bool filled = container->filled;
    bool records = begin_recording(container, &frame);
    if (records || filled) {
        tfs_unlock(&store->lock);
        /* A record must never describe bytes that a crash could lose. */
        code = tfs_container_sync_file(store, container->data, error);
        if (code == 0 && records)
            code = tfs_container_record(container, &frame, error);
        tfs_lock(&store->lock);
        end_recording(container, code == 0);
    }
    tfs_container_leave(container);
    tfs_buffer_destroy(&frame);
    return code;
}

int tfs_blocks_sync(struct tfs_blocks *blocks, struct tfs_error *error)
{
    tfs_lock(&blocks->recording);
    int code = blocks->failure.code;
    if (code != 0)
        *error = blocks->failure;
    tfs_lock(&blocks->lock);
    for (struct tfs_container *each = blocks->containers; code == 0 && each != NULL;
         each = each->next)
        code = each->unsynced ? sync_container(each, error) : 0;
    tfs_unlock(&blocks->lock);
    tfs_unlock(&blocks->recording);
    return code;
}
