/* A layout as plain data. */
#include "column/past.h"
#include "engine/cfile/cfile.h"
#include "engine/delta/deltamem.h"
#include "engine/tablet/state.h"

#include <stdlib.h>

enum {
    COLUMN_BITS = 64
};

/* When the columns of a rowset last changed. Later than the truth is safe. */
struct changes {
    uint64_t version; /* the one described */
    uint64_t latest[COLUMN_BITS];
    uint64_t unflushed_mask;
    uint64_t unflushed_rows;
};

static void note(struct changes *changes, uint64_t mask, uint64_t version)
{
    version = TFS_MIN(version, changes->version);
    for (; mask != 0; mask &= mask - 1) {
        uint64_t *latest = &changes->latest[__builtin_ctzll(mask)];
        *latest = TFS_MAX(*latest, version);
    }
}

static void note_files(struct changes *changes, const tfs_parts *files)
{
    for (size_t i = 0; i < files->count; i++) {
        const struct tfs_delta_summary *deltas = &files->items[i].deltas;
        if (deltas->min_version <= changes->version)
            note(changes, deltas->updates < deltas->changes ? UINT64_MAX : deltas->column_mask,
                 deltas->max_version);
    }
}

static void note_deltamem(struct changes *changes, struct tfs_memstore *deltas,
                          const struct tfs_rowset *rowset)
{
    struct tfs_deltamem_cursor cursor;
    uint32_t row;
    tfs_deltamem_start(&cursor, deltas, rowset->id, 0, rowset->rows, 0);
    for (size_t seen = 0; seen < TFS_MAX_EXAMINED_ROWS; seen++) {
        const struct tfs_revision *newest = tfs_deltamem_next(&cursor, &row);
        if (newest == NULL)
            return;
        uint64_t mask =
            newest->kind == TFS_CHANGE_UPDATE ? tfs_cells_mask(newest->cells) : UINT64_MAX;
        changes->unflushed_mask |= mask;
        changes->unflushed_rows++;
        note(changes, mask, newest->version);
    }
    changes->unflushed_mask = UINT64_MAX;
    note(changes, UINT64_MAX, tfs_memstore_stat(deltas).newest_version);
}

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

/* True if base data has the type that its column had at the version. */
static bool has_type_at(const struct tfs_layout *layout, const struct tfs_part *part,
                        uint64_t version)
{
    const struct tfs_column *column = tfs_schema_column(layout->schema, part->column_id);
    if (column == NULL || column->typing_count == 0)
        return column != NULL;
    struct tfs_type type =
        tfs_column_type_in(column, tfs_schema_version_at(layout->schema, version));
    struct tfs_cfile cfile = {0};
    struct tfs_error unreadable;
    bool same = tfs_cfile_open(layout->runtime->cache, part->block, &cfile, &unreadable) == 0 &&
                tfs_type_equal(cfile.index->chunks[0].type, type);
    tfs_cfile_close(&cfile);
    return same;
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
    struct changes changes = {.version = version};
    note_files(&changes, &rowset->parts[TFS_PART_UNDO]);
    note_files(&changes, &rowset->parts[TFS_PART_REDO]);
    for (size_t generation = 0; generation < TFS_GENERATIONS; generation++)
        note_deltamem(&changes, layout->deltas[generation], rowset);
    out->deltamem_rows = TFS_MIN(changes.unflushed_rows, (uint64_t)TFS_MAX_EXAMINED_ROWS);
    for (size_t i = 0; i < rowset->parts[TFS_PART_REDO].count; i++)
        out->redo_changes += rowset->parts[TFS_PART_REDO].items[i].deltas.changes;
    for (enum tfs_part_kind kind = 0; kind < (enum tfs_part_kind)TFS_PART_KINDS; kind++) {
        for (size_t i = 0; i < rowset->parts[kind].count; i++) {
            const struct tfs_part *part = &rowset->parts[kind].items[i];
            uint64_t bit = tfs_column_bit(part->column_id);
            bool settled =
                out->visible && rowset->foreign_rows == 0 && (changes.unflushed_mask & bit) == 0;
            *parts++ = (struct tfs_part_description){
                .kind = kind,
                .column_id = part->column_id,
                .clean = kind == TFS_PART_BASE && settled &&
                         column_is_clean(rowset, part->column_id, version) &&
                         has_type_at(layout, part, version),
                .unchanged_us = version - changes.latest[__builtin_ctzll(bit)],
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
    uint64_t frozen = tfs_memstore_stat(layout->rows[TFS_FROZEN]).newest_version;
    uint64_t active = tfs_memstore_stat(layout->rows[TFS_ACTIVE]).newest_version;
    uint64_t latest = TFS_MAX(frozen, active);
    *out = (struct tfs_tablet_description){
        .id = tablet->site.tablet_id,
        .range = layout->range,
        .version = version,
        .memory_bytes =
            tfs_layout_memory(layout, TFS_ACTIVE) + tfs_layout_memory(layout, TFS_FROZEN),
        .memory_unchanged_us = version - TFS_MIN(latest, version),
        .rowset_count = count,
        .rowsets = rowsets,
    };
    tfs_lock(&tablet->lock);
    out->history_floor = tablet->history.oldest;
    out->flushed_index = tablet->saved.index;
    tfs_unlock(&tablet->lock);
    return 0;
}
