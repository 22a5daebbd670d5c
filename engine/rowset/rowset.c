#include "engine/rowset/rowset.h"

#include <stdlib.h>

const char *tfs_part_name(enum tfs_part_kind kind)
{
    static const char *const names[TFS_PART_KINDS] = {"base", "bloom", "adhoc_index", "undo",
                                                      "redo"};
    return names[kind];
}

int tfs_parts_take(tfs_parts *parts, struct tfs_part part, struct tfs_error *error)
{
    int code = TFS_PUSH(parts, part, error);
    if (code != 0)
        tfs_block_release(part.block);
    return code;
}

int tfs_parts_copy(tfs_parts *to, const tfs_parts *from, size_t start, size_t count,
                   struct tfs_error *error)
{
    for (size_t i = start; i < start + count; i++) {
        tfs_block_retain(from->items[i].block);
        TFS_TRY(tfs_parts_take(to, from->items[i], error));
    }
    return 0;
}

uint64_t tfs_parts_bytes(const tfs_parts *parts)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < parts->count; i++)
        bytes += tfs_block_place(parts->items[i].block)->length;
    return bytes;
}

void tfs_parts_destroy(tfs_parts *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        tfs_block_release(parts->items[i].block);
    free(parts->items);
    *parts = (tfs_parts){0};
}

int tfs_rowset_create(uint64_t id, uint32_t rows, struct tfs_slice min_key,
                      struct tfs_slice max_key, struct tfs_rowset **out, struct tfs_error *error)
{
    struct tfs_rowset *rowset = calloc(1, sizeof *rowset);
    if (rowset == NULL)
        return tfs_no_memory(error);
    rowset->id = id;
    rowset->rows = rows;
    rowset->retired = TFS_LATEST;
    rowset->min_key = min_key;
    rowset->max_key = max_key;
    rowset->references = 1;
    if (!tfs_arena_keep(&rowset->arena, &rowset->min_key) ||
        !tfs_arena_keep(&rowset->arena, &rowset->max_key)) {
        tfs_rowset_release(rowset);
        return tfs_no_memory(error);
    }
    *out = rowset;
    return 0;
}

int tfs_rowset_copy(const struct tfs_rowset *rowset, struct tfs_rowset **out,
                    struct tfs_error *error)
{
    struct tfs_rowset *copy = NULL;
    TFS_TRY(tfs_rowset_create(rowset->id, rowset->rows, rowset->min_key, rowset->max_key, &copy,
                              error));
    copy->schema_version = rowset->schema_version;
    copy->foreign_rows = rowset->foreign_rows;
    copy->born = rowset->born;
    copy->retired = rowset->retired;
    copy->applied_changes = rowset->applied_changes;
    for (size_t kind = 0; kind < TFS_PART_KINDS; kind++) {
        const tfs_parts *parts = &rowset->parts[kind];
        int code = tfs_parts_copy(&copy->parts[kind], parts, 0, parts->count, error);
        if (code != 0) {
            tfs_rowset_release(copy);
            return code;
        }
    }
    *out = copy;
    return 0;
}

struct tfs_rowset *tfs_rowset_retain(struct tfs_rowset *rowset)
{
    tfs_reference_add(&rowset->references);
    return rowset;
}

void tfs_rowset_release(struct tfs_rowset *rowset)
{
    if (rowset == NULL || !tfs_reference_drop(&rowset->references))
        return;
    for (size_t kind = 0; kind < TFS_PART_KINDS; kind++)
        tfs_parts_destroy(&rowset->parts[kind]);
    tfs_arena_destroy(&rowset->arena);
    free(rowset);
}

void tfs_rowset_count_applied(const struct tfs_rowset *rowset, uint64_t changes)
{
    atomic_fetch_add(&((struct tfs_rowset *)rowset)->applied_changes, changes);
}

static int compare_column_to_part(const void *column_id, const void *part)
{
    return TFS_ORDER(*(const uint32_t *)column_id, ((const struct tfs_part *)part)->column_id);
}

struct tfs_part *tfs_rowset_base(const struct tfs_rowset *rowset, uint32_t column_id)
{
    const tfs_parts *base = &rowset->parts[TFS_PART_BASE];
    return bsearch(&column_id, base->items, base->count, sizeof *base->items,
                   compare_column_to_part);
}

uint64_t tfs_rowset_bytes(const struct tfs_rowset *rowset)
{
    uint64_t bytes = 0;
    for (size_t kind = 0; kind < TFS_PART_KINDS; kind++)
        bytes += tfs_parts_bytes(&rowset->parts[kind]);
    return bytes;
}

uint64_t tfs_rowset_own_bytes(const struct tfs_rowset *rowset)
{
    uint64_t bytes = tfs_rowset_bytes(rowset);
    return rowset->foreign_rows == 0 ? bytes
                                     : bytes * (rowset->rows - rowset->foreign_rows) / rowset->rows;
}

int tfs_rowsets_take(tfs_rowsets *rowsets, struct tfs_rowset *rowset, struct tfs_error *error)
{
    int code = TFS_PUSH(rowsets, rowset, error);
    if (code != 0)
        tfs_rowset_release(rowset);
    return code;
}

void tfs_rowsets_destroy(tfs_rowsets *rowsets)
{
    for (size_t i = 0; i < rowsets->count; i++)
        tfs_rowset_release(rowsets->items[i]);
    free(rowsets->items);
    *rowsets = (tfs_rowsets){0};
}

int tfs_site_store(struct tfs_site *site, uint64_t rowset_id, enum tfs_part_kind kind,
                   struct tfs_part part, struct tfs_slice file, tfs_parts *parts,
                   struct tfs_error *error)
{
    struct tfs_block_label label = {site->table_id, site->tablet_id, rowset_id,
                                    tfs_part_name(kind)};
    TFS_TRY(tfs_blocks_create(site->blocks, file, &label, &part.block, error));
    return tfs_parts_take(parts, part, error);
}
