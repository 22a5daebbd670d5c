/* Saves a tablet as its manifest, and loads it from that. */
#include "engine/tablet/manifest.h"

#include "engine/compact/carry.h"

#include <inttypes.h>

/* With `saving`. It leaves in `named` the blocks that no manifest names. */
static int replace_manifest(struct tfs_tablet *tablet, struct tfs_slice file, tfs_block_list *named,
                            struct tfs_error *error)
{
    struct tfs_path path;
    TFS_TRY(tfs_tablet_manifest_path(tablet, &path, error));
    TFS_TRY(TFS_RESERVE(&tablet->named, named->count, error));
    int code = tfs_file_replace(tablet->site.runtime->env, path.text, file, error);
    if (code == EIO) {
        /* Either manifest may be the one on disk. */
        for (size_t i = 0; i < named->count; i++)
            tablet->named.items[tablet->named.count++] = tfs_block_retain(named->items[i]);
        tfs_tablet_break(tablet);
    }
    TFS_TRY(code);
    tfs_block_list unnamed = tablet->named;
    tablet->named = *named;
    *named = unnamed;
    tfs_lock(&tablet->lock);
    code = tfs_checkpoint_copy(&tablet->saved, &tablet->flushed, error);
    tablet->broken |= code != 0;
    tfs_unlock(&tablet->lock);
    return code;
}

int tfs_tablet_save(struct tfs_tablet *tablet, struct tfs_error *error)
{
    struct tfs_buffer file = {0};
    tfs_block_list named = {0};
    int code = tfs_manifest_encode(tablet, &file, &named, error);
    /* The manifest must never name a block that a crash could lose. */
    if (code == 0 && named.count > 0)
        code = tfs_blocks_sync(tablet->site.blocks, error);
    if (code == 0) {
        tfs_lock(&tablet->saving);
        code = replace_manifest(tablet, tfs_buffer_slice(&file), &named, error);
        tfs_unlock(&tablet->saving);
    }
    tfs_block_list_destroy(&named);
    tfs_buffer_destroy(&file);

    tfs_lock(&tablet->lock);
    tablet->manifest_stale |= code != 0;
    tablet->saved_us = tfs_monotonic_us(tablet->site.runtime);
    tfs_unlock(&tablet->lock);
    return code;
}

struct loader {
    struct tfs_tablet *tablet;
    struct tfs_block_source source;
};

static int load_part(const struct loader *loader, const struct tfs_stored_part *stored, bool whole,
                     struct tfs_rowset *rowset, struct tfs_error *error)
{
    struct tfs_tablet *tablet = loader->tablet;
    struct tfs_part part = {.column_id = stored->column_id, .deltas = stored->deltas};
    struct tfs_block_label label = {tablet->site.table_id, tablet->site.tablet_id, rowset->id,
                                    tfs_part_name(stored->kind)};
    TFS_TRY(TFS_RESERVE(&tablet->named, 1, error));
    TFS_TRY(loader->source.fetch(loader->source.context, stored->block_id, &label, whole,
                                 &part.block, error));
    tablet->named.items[tablet->named.count++] = tfs_block_retain(part.block);
    return tfs_parts_take(&rowset->parts[stored->kind], part, error);
}

static int load_rowset(const struct loader *loader, const struct tfs_stored_rowset *stored,
                       struct tfs_rowset **out, struct tfs_error *error)
{
    struct tfs_rowset *rowset = NULL;
    TFS_TRY(tfs_rowset_create(stored->id, stored->rows, stored->min_key, stored->max_key, &rowset,
                              error));
    rowset->schema_version = stored->schema_version;
    rowset->foreign_rows = stored->foreign_rows;
    rowset->born = stored->born;
    rowset->retired = stored->retired;
    /* A group may have been staged while the manifest was being written. */
    if (loader->tablet->site.next_rowset_id <= stored->id)
        loader->tablet->site.next_rowset_id = stored->id + 1;
    bool whole =
        stored->written.size == 0 || memchr(stored->written.data, 0, stored->written.size) == NULL;
    int code = 0;
    for (size_t i = 0; code == 0 && i < stored->part_count; i++)
        code = load_part(loader, &stored->parts[i], whole, rowset, error);
    if (code == 0)
        *out = rowset;
    else
        tfs_rowset_release(rowset);
    return code;
}

static int load_store(const struct loader *loader, const struct tfs_stored_rowsets *stored,
                      struct tfs_layout *layout, struct tfs_error *error)
{
    for (size_t i = 0; i < stored->count; i++) {
        struct tfs_rowset *rowset = NULL;
        TFS_TRY(load_rowset(loader, &stored->items[i], &rowset, error));
        TFS_TRY(tfs_rowsets_take(&layout->rowsets, rowset, error));
    }
    return tfs_layout_seal(layout, error);
}

static int load_staging(const struct loader *loader, const struct tfs_stored_staging *stored,
                        struct tfs_error *error)
{
    struct tfs_tablet *tablet = loader->tablet;
    struct tfs_staging *staging = NULL;
    TFS_TRY(
        tfs_staging_create(tablet->site.runtime->env, stored->id, stored->logged, &staging, error));
    staging->kept = true;
    int code = tfs_stagings_add(&tablet->stagings, staging, error);
    for (size_t i = 0; code == 0 && i < stored->groups.count; i++) {
        const struct tfs_stored_rowset *rowset = &stored->groups.items[i];
        struct tfs_staged_group group = {.number = rowset->number, .operation = rowset->operation};
        code = load_rowset(loader, rowset, &group.rowset, error);
        if (code == 0)
            code = tfs_staging_restore(staging, group, rowset->written, error);
    }
    tfs_staging_release(staging);
    return code;
}

int tfs_tablet_adopt(struct tfs_tablet *tablet, const struct tfs_manifest *manifest,
                     struct tfs_block_source source, struct tfs_error *error)
{
    struct loader loader = {tablet, source};
    if (manifest->tablet_id != tablet->site.tablet_id)
        return tfs_fail(error, EIO, "it belongs to tablet %" PRIu64, manifest->tablet_id);
    tablet->site.next_rowset_id = manifest->next_rowset_id;
    tablet->epoch = manifest->epoch;
    tablet->split = manifest->split;
    tablet->split.key = (struct tfs_slice){0};
    tablet->history = manifest->history;
    tablet->swept = manifest->swept;
    TFS_TRY(tfs_checkpoint_copy(&tablet->applied, &manifest->checkpoint, error));
    tfs_buffer_destroy(&tablet->applied.ledger);
    TFS_TRY(tfs_checkpoint_copy(&tablet->flushed, &manifest->checkpoint, error));
    TFS_TRY(tfs_checkpoint_copy(&tablet->saved, &manifest->checkpoint, error));
    TFS_TRY(
        tfs_ledger_decode(tfs_buffer_slice(&manifest->checkpoint.ledger), &tablet->ledger, error));
    TFS_TRY(tfs_tablet_make_stores(tablet, &manifest->origin, error));
    struct tfs_key_range range = {manifest->lower, manifest->split.key};
    TFS_TRY(tfs_layout_bound(tablet->stores[TFS_ROW_STORE], range, error));
    for (size_t store = 0; store < TFS_STORES; store++)
        TFS_TRY(load_store(&loader, &manifest->stores[store], tablet->stores[store], error));
    tfs_buffer_put(&tablet->carried, manifest->carried.data, manifest->carried.size);
    TFS_TRY(tfs_buffer_check(&tablet->carried, error));
    TFS_TRY(
        tfs_carry_load(manifest->carried, tablet->stores[TFS_ROW_STORE]->rows[TFS_ACTIVE], error));
    for (size_t i = 0; i < manifest->stagings.count; i++)
        TFS_TRY(load_staging(&loader, &manifest->stagings.items[i], error));
    return tfs_tablet_list_kept(tablet, &tablet->flushed_stagings, error);
}

static int find_block(void *blocks, uint64_t block_id, const struct tfs_block_label *label,
                      bool whole, struct tfs_block **out, struct tfs_error *error)
{
    (void)label, (void)whole;
    return tfs_blocks_find(blocks, block_id, out, error);
}

int tfs_tablet_load(struct tfs_tablet *tablet, struct tfs_error *error)
{
    struct tfs_runtime *runtime = tablet->site.runtime;
    struct tfs_path path;
    struct tfs_buffer file = {0};
    struct tfs_manifest manifest = {0};
    struct tfs_block_source own = {find_block, tablet->site.blocks};
    TFS_TRY(tfs_tablet_manifest_path(tablet, &path, error));
    int code = tfs_file_load(runtime->env, path.text, &file, error);
    if (code == 0 && (tfs_manifest_decode(tfs_buffer_slice(&file), tfs_monotonic_us(runtime),
                                          &manifest, error) != 0 ||
                      tfs_tablet_adopt(tablet, &manifest, own, error) != 0))
        code = tfs_context(error, "%s", path.text);
    tfs_manifest_destroy(&manifest);
    tfs_buffer_destroy(&file);
    return code;
}
