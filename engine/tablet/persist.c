/* Saves a tablet as its manifest, and loads it from that. */
#include "engine/tablet/manifest.h"

#include <inttypes.h>

static int write_manifest(struct tfs_tablet *tablet, struct tfs_buffer *file, tfs_block_list *named,
                          struct tfs_error *error)
{
    struct tfs_path path;
    TFS_TRY(tfs_tablet_manifest_path(tablet, &path, error));
    TFS_TRY(tfs_manifest_encode(tablet, file, named, error));
    /* The manifest must never name a block that a crash could lose. */
    if (named->count > 0)
        TFS_TRY(tfs_blocks_sync(tablet->site.blocks, error));
    TFS_TRY(TFS_RESERVE(&tablet->named, named->count, error));

    int code =
        tfs_file_replace(tablet->site.runtime->env, path.text, tfs_buffer_slice(file), error);
    if (code != EIO)
        return code;
    /* Either manifest may be the one on disk. */
    for (size_t i = 0; i < named->count; i++)
        tablet->named.items[tablet->named.count++] = tfs_block_retain(named->items[i]);
    tfs_tablet_break(tablet);
    return code;
}

int tfs_tablet_save(struct tfs_tablet *tablet, struct tfs_error *error)
{
    struct tfs_buffer file = {0};
    tfs_block_list named = {0};
    int code = write_manifest(tablet, &file, &named, error);
    if (code == 0) {
        tfs_block_list unnamed = tablet->named;
        tablet->named = named;
        named = unnamed;
    }
    tfs_block_list_destroy(&named);
    tfs_buffer_destroy(&file);

    tfs_lock(&tablet->lock);
    if (code == 0)
        code = tfs_checkpoint_copy(&tablet->saved, &tablet->flushed, error);
    tablet->manifest_stale = code != 0;
    tablet->saved_us = tfs_monotonic_us(tablet->site.runtime);
    tfs_unlock(&tablet->lock);
    return code;
}

static int load_part(struct tfs_tablet *tablet, const struct tfs_stored_part *stored,
                     struct tfs_rowset *rowset, struct tfs_error *error)
{
    struct tfs_part part = {.column_id = stored->column_id, .deltas = stored->deltas};
    TFS_TRY(TFS_RESERVE(&tablet->named, 1, error));
    TFS_TRY(tfs_blocks_find(tablet->site.blocks, stored->block_id, &part.block, error));
    tablet->named.items[tablet->named.count++] = tfs_block_retain(part.block);
    return tfs_parts_take(&rowset->parts[stored->kind], part, error);
}

static int load_rowset(struct tfs_tablet *tablet, const struct tfs_stored_rowset *stored,
                       struct tfs_rowset **out, struct tfs_error *error)
{
    struct tfs_rowset *rowset = NULL;
    TFS_TRY(tfs_rowset_create(stored->id, stored->rows, stored->min_key, stored->max_key, &rowset,
                              error));
    rowset->schema_version = stored->schema_version;
    rowset->born = stored->born;
    rowset->retired = stored->retired;
    int code = 0;
    for (size_t i = 0; code == 0 && i < stored->part_count; i++)
        code = load_part(tablet, &stored->parts[i], rowset, error);
    if (code == 0)
        *out = rowset;
    else
        tfs_rowset_release(rowset);
    return code;
}

static int load_store(struct tfs_tablet *tablet, const struct tfs_stored_rowsets *stored,
                      struct tfs_layout *layout, struct tfs_error *error)
{
    for (size_t i = 0; i < stored->count; i++) {
        struct tfs_rowset *rowset = NULL;
        TFS_TRY(load_rowset(tablet, &stored->items[i], &rowset, error));
        TFS_TRY(tfs_rowsets_take(&layout->rowsets, rowset, error));
    }
    return tfs_layout_seal(layout, error);
}

static int load_staged(struct tfs_tablet *tablet, const struct tfs_manifest *manifest,
                       struct tfs_error *error)
{
    TFS_TRY(tfs_staged_create(manifest->staged_id, &tablet->staged, error));
    tablet->staged_state = TFS_STAGED_LOADED;
    for (size_t i = 0; i < manifest->staged.count; i++) {
        const struct tfs_stored_rowset *stored = &manifest->staged.items[i];
        struct tfs_staged_group group = {.number = stored->number, .operation = stored->operation};
        TFS_TRY(load_rowset(tablet, stored, &group.rowset, error));
        TFS_TRY(tfs_staged_add(tablet->staged, group, error));
    }
    return tfs_staged_seal(tablet->staged, tablet->site.runtime, tablet->schema, error);
}

static int adopt(struct tfs_tablet *tablet, const struct tfs_manifest *manifest,
                 struct tfs_error *error)
{
    if (manifest->tablet_id != tablet->site.tablet_id)
        return tfs_fail(error, EIO, "it belongs to tablet %" PRIu64, manifest->tablet_id);
    tablet->site.table_id = manifest->table_id;
    tablet->site.next_rowset_id = manifest->next_rowset_id;
    tablet->epoch = manifest->epoch;
    tablet->history = manifest->history;
    TFS_TRY(tfs_checkpoint_copy(&tablet->applied, &manifest->checkpoint, error));
    TFS_TRY(tfs_checkpoint_copy(&tablet->flushed, &manifest->checkpoint, error));
    TFS_TRY(tfs_checkpoint_copy(&tablet->saved, &manifest->checkpoint, error));
    TFS_TRY(
        tfs_ledger_decode(tfs_buffer_slice(&manifest->checkpoint.ledger), &tablet->ledger, error));
    TFS_TRY(tfs_tablet_make_stores(tablet, manifest->schema, error));
    for (size_t store = 0; store < TFS_STORES; store++)
        TFS_TRY(load_store(tablet, &manifest->stores[store], tablet->stores[store], error));
    return manifest->has_staged ? load_staged(tablet, manifest, error) : 0;
}

int tfs_tablet_load(struct tfs_tablet *tablet, struct tfs_error *error)
{
    struct tfs_runtime *runtime = tablet->site.runtime;
    struct tfs_path path;
    struct tfs_buffer file = {0};
    struct tfs_manifest manifest = {0};
    TFS_TRY(tfs_tablet_manifest_path(tablet, &path, error));
    int code = tfs_file_load(runtime->env, path.text, &file, error);
    if (code == 0 && (tfs_manifest_decode(tfs_buffer_slice(&file), tfs_monotonic_us(runtime),
                                          &manifest, error) != 0 ||
                      adopt(tablet, &manifest, error) != 0))
        code = tfs_context(error, "%s", path.text);
    tfs_manifest_destroy(&manifest);
    tfs_buffer_destroy(&file);
    return code;
}
