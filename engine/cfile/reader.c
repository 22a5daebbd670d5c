/* Opens a CFile by its index. */
#include "engine/cfile/cached.h"
#include "engine/cfile/index.h"

#include <inttypes.h>

static int read_block(void *block, uint64_t offset, void *data, size_t size,
                      struct tfs_error *error)
{
    return tfs_block_read(block, offset, data, size, error);
}

int tfs_cfile_index_of(struct tfs_block *block, struct tfs_arena *arena,
                       struct tfs_cfile_index *index, struct tfs_error *error)
{
    struct tfs_cfile_bytes file = {tfs_block_place(block)->length, read_block, block};
    return tfs_block_blame(block, tfs_cfile_index_load(&file, arena, index, error));
}

static int load_index(void *block, struct tfs_cache_value *value, struct tfs_error *error)
{
    struct tfs_cached *cached = calloc(1, sizeof *cached);
    if (cached == NULL)
        return tfs_no_memory(error);
    return tfs_cached_hand_over(
        cached, tfs_cfile_index_of(block, &cached->arena, &cached->index, error), value);
}

int tfs_cfile_open(struct tfs_cache *cache, struct tfs_block *block, struct tfs_cfile *cfile,
                   struct tfs_error *error)
{
    *cfile = (struct tfs_cfile){0};
    struct tfs_cache_key key = {TFS_CACHE_CFILE, tfs_block_place(block)->id, 0};
    struct tfs_cache_entry *entry;
    if (tfs_cache_get(cache, key, load_index, block, &entry, error) != 0)
        return tfs_context(error, "block %" PRIu64, key.owner);
    const struct tfs_cached *cached = tfs_cache_data(entry);
    *cfile = (struct tfs_cfile){&cached->index, false, cache, block, entry};
    return 0;
}

void tfs_cfile_close(struct tfs_cfile *cfile)
{
    tfs_cache_release(cfile->entry);
    *cfile = (struct tfs_cfile){0};
}
