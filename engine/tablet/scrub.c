/* What a scrub needs of a tablet. */
#include "engine/tablet/manifest.h"

#include <stdlib.h>

static int list_layout(const struct tfs_layout *layout, tfs_block_list *blocks,
                       struct tfs_error *error)
{
    for (size_t i = 0; i < layout->rowsets.count; i++) {
        for (size_t kind = 0; kind < TFS_PART_KINDS; kind++) {
            const tfs_parts *parts = &layout->rowsets.items[i]->parts[kind];
            TFS_TRY(TFS_RESERVE(blocks, parts->count + 1, error));
            for (size_t j = 0; j < parts->count; j++)
                blocks->items[blocks->count++] = tfs_block_retain(parts->items[j].block);
        }
    }
    return 0;
}

static int by_id(const void *a, const void *b)
{
    return TFS_ORDER(tfs_block_place(*(struct tfs_block *const *)a)->id,
                     tfs_block_place(*(struct tfs_block *const *)b)->id);
}

int tfs_tablet_list_blocks(struct tfs_tablet *tablet, tfs_block_list *blocks,
                           struct tfs_error *error)
{
    int code = 0;
    for (size_t store = 0; code == 0 && store < TFS_STORES; store++) {
        struct tfs_layout *layout = tfs_tablet_store(tablet, store);
        code = list_layout(layout, blocks, error);
        tfs_layout_release(layout);
    }
    if (blocks->count > 0)
        qsort(blocks->items, blocks->count, sizeof(struct tfs_block *), by_id);
    return code;
}

int tfs_tablet_check_manifest(struct tfs_tablet *tablet, struct tfs_error *error)
{
    struct tfs_path path;
    struct tfs_buffer file = {0};
    struct tfs_manifest manifest = {0};
    TFS_TRY(tfs_tablet_manifest_path(tablet, &path, error));
    int code = tfs_file_load(tablet->site.runtime->env, path.text, &file, error);
    if (code == 0 && tfs_manifest_decode(tfs_buffer_slice(&file), 0, &manifest, error) != 0)
        code = tfs_context(error, "%s", path.text);
    tfs_manifest_destroy(&manifest);
    tfs_buffer_destroy(&file);
    tfs_lock(&tablet->lock);
    code = tablet->erased ? 0 : code;
    tablet->manifest_stale |= code != 0;
    tfs_unlock(&tablet->lock);
    return code;
}
