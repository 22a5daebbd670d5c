/* A layout as plain data. */
#include "engine/delta/file.h"
#include "engine/tablet/state.h"

#include <stdlib.h>

static bool column_is_clean(const struct tfs_rowset *rowset, uint32_t column_id, uint64_t version)
{
    for (enum tfs_part_kind kind = TFS_PART_UNDO; kind <= TFS_PART_REDO; kind++) {
        for (size_t i = 0; i < rowset->parts[kind].count; i++) {
            if (tfs_delta_matters(&rowset->parts[kind].items[i], kind, version,
                                  tfs_column_bit(column_id)))
                return false;
        }
    }
    return true;
}

static int describe_rowset(const struct tfs_layout *layout, const struct tfs_rowset *rowset,
                           uint64_t version, struct tfs_arena *arena,
                           struct tfs_rowset_description *out, struct tfs_error *error)
{
    size_t count = 0;
    for (size_t kind = 0; kind < TFS_PART_KINDS; kind++)
        count += rowset->parts[kind].count;
    struct tfs_part_description *parts = TFS_ARENA_NEW(arena, struct tfs_part_description, count);
    if (parts == NULL)
        return tfs_no_memory(error);
    *out = (struct tfs_rowset_description){
        .id = rowset->id,
        .rows = rowset->rows,
        .born_version = rowset->born,
        .retired_version = rowset->retired,
        .visible = tfs_rowset_visible(rowset, version),
        .min_key = rowset->min_key,
        .max_key = rowset->max_key,
        .part_count = count,
        .parts = parts,
    };
    bool settled = out->visible && !tfs_layout_has_deltamem(layout, rowset, 0, rowset->rows, 0);
    for (enum tfs_part_kind kind = 0; kind < (enum tfs_part_kind)TFS_PART_KINDS; kind++) {
        for (size_t i = 0; i < rowset->parts[kind].count; i++) {
            const struct tfs_part *part = &rowset->parts[kind].items[i];
            *parts++ = (struct tfs_part_description){
                .kind = kind,
                .column_id = part->column_id,
                .clean = kind == TFS_PART_BASE && settled &&
                         column_is_clean(rowset, part->column_id, version),
                .place = *tfs_block_place(part->block),
            };
        }
    }
    return 0;
}

static int compare_ids(const void *a, const void *b)
{
    return TFS_ORDER(((const struct tfs_rowset_description *)a)->id,
                     ((const struct tfs_rowset_description *)b)->id);
}

int tfs_tablet_describe(struct tfs_tablet *tablet, const struct tfs_layout *layout,
                        uint64_t version, struct tfs_arena *arena,
                        struct tfs_tablet_description *out, struct tfs_error *error)
{
    size_t count = layout->rowsets.count;
    struct tfs_rowset_description *rowsets =
        TFS_ARENA_NEW(arena, struct tfs_rowset_description, count);
    if (rowsets == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < count; i++)
        TFS_TRY(
            describe_rowset(layout, layout->rowsets.items[i], version, arena, &rowsets[i], error));
    qsort(rowsets, count, sizeof *rowsets, compare_ids);
    *out = (struct tfs_tablet_description){
        .id = tablet->site.tablet_id,
        .version = version,
        .memory_bytes =
            tfs_layout_memory(layout, TFS_ACTIVE) + tfs_layout_memory(layout, TFS_FROZEN),
        .rowset_count = count,
        .rowsets = rowsets,
    };
    tfs_lock(&tablet->lock);
    out->history_floor = tablet->history.oldest;
    out->flushed_index = tablet->saved.index;
    tfs_unlock(&tablet->lock);
    return 0;
}
