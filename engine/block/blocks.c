/* References to blocks, and reading. */
#include "engine/block/store.h"

#include <inttypes.h>

/* A block whose count has reached zero stays garbage. */
static bool retain_if_held(struct tfs_block *block)
{
    size_t count = atomic_load(&block->references);
    while (count > 0 && !atomic_compare_exchange_weak(&block->references, &count, count + 1))
        continue;
    return count > 0;
}

int tfs_blocks_find(struct tfs_blocks *blocks, uint64_t id, struct tfs_block **out,
                    struct tfs_error *error)
{
    struct tfs_block *block = NULL;
    tfs_lock(&blocks->lock);
    HASH_FIND(hh, blocks->by_id, &id, sizeof id, block);
    bool found = block != NULL && retain_if_held(block);
    blocks->block_missing |= !found;
    tfs_unlock(&blocks->lock);
    if (!found)
        return tfs_fail(error, EIO, "block %" PRIu64 " is missing from %s", id, blocks->directory);
    *out = block;
    return 0;
}

struct tfs_block *tfs_block_retain(struct tfs_block *block)
{
    tfs_reference_add(&block->references);
    return block;
}

void tfs_block_abandon(struct tfs_block *block)
{
    struct tfs_container *container = block->container;
    if (container->store->keep_all)
        return;
    block->entry.live = false;
    container->live_count--;
    container->live_bytes -= block->entry.place.length;
    container->has_garbage = true;
    container->store->has_garbage = true;
}

void tfs_block_release(struct tfs_block *block)
{
    if (block == NULL || !tfs_reference_drop(&block->references))
        return;
    struct tfs_blocks *store = block->container->store;
    tfs_lock(&store->lock);
    tfs_block_abandon(block);
    tfs_unlock(&store->lock);
}

const struct tfs_block_place *tfs_block_place(const struct tfs_block *block)
{
    return &block->entry.place;
}

int tfs_block_blame(struct tfs_block *block, int code)
{
    if (code == EIO) {
        block->suspect = true;
        block->container->store->suspicions++;
    }
    return code;
}

void tfs_block_acquit(struct tfs_block *block)
{
    block->suspect = false;
}

bool tfs_block_is_suspect(const struct tfs_block *block)
{
    return block->suspect;
}

uint64_t tfs_blocks_suspicions(const struct tfs_blocks *blocks)
{
    return blocks->suspicions;
}

/* With `lock`, which it gives up while it reads. */
static int read_data(struct tfs_container *container, uint64_t offset, void *data, size_t size,
                     struct tfs_error *error)
{
    TFS_TRY(tfs_container_enter(container, error));
    tfs_unlock(&container->store->lock);
    int code = tfs_file_read(container->data, offset, data, size, error);
    tfs_lock(&container->store->lock);
    tfs_container_leave(container);
    return code;
}

int tfs_block_read(struct tfs_block *block, uint64_t offset, void *data, size_t size,
                   struct tfs_error *error)
{
    const struct tfs_block_place *place = &block->entry.place;
    if (offset > place->length || size > place->length - offset)
        return tfs_fail(error, EIO,
                        "%zu bytes at %" PRIu64 " are not inside block %" PRIu64
                        ", which has %" PRIu64,
                        size, offset, place->id, place->length);
    struct tfs_blocks *store = block->container->store;
    tfs_lock(&store->lock);
    int code = read_data(block->container, place->offset + offset, data, size, error);
    tfs_unlock(&store->lock);
    return code == 0 ? 0 : tfs_context(error, "block %" PRIu64, place->id);
}

int tfs_blocks_containers(struct tfs_blocks *blocks, struct tfs_arena *arena,
                          struct tfs_container_info **containers, size_t *count,
                          struct tfs_error *error)
{
    tfs_lock(&blocks->lock);
    *count = 0;
    for (const struct tfs_container *each = blocks->containers; each != NULL; each = each->next)
        ++*count;
    struct tfs_container_info *info = TFS_ARENA_NEW(arena, struct tfs_container_info, *count);
    *containers = info;
    for (const struct tfs_container *each = blocks->containers; info != NULL && each != NULL;
         each = each->next)
        *info++ = (struct tfs_container_info){each->number, each->data_bytes, each->live_bytes};
    tfs_unlock(&blocks->lock);
    return *containers == NULL ? tfs_no_memory(error) : 0;
}

int tfs_blocks_read_container(struct tfs_blocks *blocks, uint64_t container, uint64_t offset,
                              void *data, size_t size, struct tfs_error *error)
{
    tfs_lock(&blocks->lock);
    struct tfs_container *found = blocks->containers;
    while (found != NULL && found->number != container)
        found = found->next;
    int code = found != NULL ? read_data(found, offset, data, size, error)
                             : tfs_fail(error, ENOENT, "there is no container %" PRIu64, container);
    tfs_unlock(&blocks->lock);
    return code;
}

int tfs_blocks_visit_container(struct tfs_blocks *blocks, uint64_t container,
                               void (*visit)(void *context, const struct tfs_block_record *),
                               void *context, struct tfs_error *error)
{
    struct tfs_path path;
    struct tfs_buffer file = {0};
    TFS_TRY(tfs_container_path(blocks, container, ".metadata", &path, error));
    tfs_lock(&blocks->recording);
    int code = tfs_file_load(blocks->runtime->env, path.text, &file, error);
    tfs_unlock(&blocks->recording);
    if (code == 0 && tfs_container_metadata_read(tfs_buffer_slice(&file), visit, context, error))
        code = tfs_context(error, "%s", path.text);
    tfs_buffer_destroy(&file);
    return code;
}
