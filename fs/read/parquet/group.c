#include "fs/read/parquet/group.h"

#include "column/key.h"
#include "fs/read/parquet/encoder.h"

#include <stdlib.h>

#define HASH(...) \
    tfs_key_hash( \
        (struct tfs_slice){(char *)(uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__})})

/* The chunks that must be encoded. */
struct rewrite {
    const struct tfs_gathering *gathering;
    size_t count;
    size_t *positions; /* among the file's columns */
    uint32_t *column_ids;
    struct tfs_piece_id *ids;
    struct tfs_parquet_writer *writers;
    struct tfs_arena arena;
};

static int begin_rewrite(struct rewrite *rewrite, struct tfs_error *error)
{
    size_t count = rewrite->gathering->groups.column_count;
    rewrite->positions = TFS_ARENA_NEW(&rewrite->arena, size_t, count);
    rewrite->column_ids = TFS_ARENA_NEW(&rewrite->arena, uint32_t, count);
    rewrite->ids = TFS_ARENA_NEW(&rewrite->arena, struct tfs_piece_id, count);
    rewrite->writers = TFS_ARENA_NEW(&rewrite->arena, struct tfs_parquet_writer, count);
    bool made = rewrite->positions != NULL && rewrite->column_ids != NULL && rewrite->ids != NULL &&
                rewrite->writers != NULL;
    return made ? 0 : tfs_no_memory(error);
}

static void add_column(struct rewrite *rewrite, size_t position, struct tfs_piece_id id)
{
    const struct tfs_column *column = &rewrite->gathering->groups.columns[position];
    rewrite->positions[rewrite->count] = position;
    rewrite->column_ids[rewrite->count] = column->id;
    rewrite->ids[rewrite->count] = id;
    tfs_parquet_writer_init(&rewrite->writers[rewrite->count++], column);
}

static void end_rewrite(struct rewrite *rewrite)
{
    for (size_t i = 0; i < rewrite->count; i++)
        tfs_parquet_writer_destroy(&rewrite->writers[i]);
    tfs_arena_destroy(&rewrite->arena);
}

static int keep_chunks(struct rewrite *rewrite, uint64_t rows, struct tfs_piece **chunks,
                       struct tfs_error *error)
{
    const struct tfs_gathering *gathering = rewrite->gathering;
    struct tfs_buffer bytes = {0};
    int code = 0;
    for (size_t i = 0; code == 0 && i < rewrite->count; i++) {
        struct tfs_parquet_chunk chunk = {0};
        struct tfs_content *kept = NULL;
        bytes.size = 0;
        if (rows > 0)
            code = tfs_parquet_writer_finish(&rewrite->writers[i], &bytes, &chunk, error);
        if (rows > 0 && code == 0)
            code = tfs_scratch_keep(&gathering->shelf->scratch, tfs_buffer_slice(&bytes), &kept,
                                    error);
        if (code == 0)
            code = tfs_piece_create(gathering->runtime->env, rewrite->ids[i], &chunk, kept,
                                    &chunks[rewrite->positions[i]], error);
    }
    tfs_buffer_destroy(&bytes);
    return code;
}

static int encode(struct rewrite *rewrite, struct tfs_row_group *group, struct tfs_error *error)
{
    const struct tfs_gathering *gathering = rewrite->gathering;
    struct tfs_scan_spec spec = gathering->spec;
    spec.column_ids = rewrite->column_ids;
    spec.column_count = rewrite->count;
    uint64_t rowset_id = group->rowset != NULL ? group->rowset->id : TFS_MEMROWSET_ID;
    struct tfs_source *source;
    TFS_TRY(tfs_inspection_scan(group->inspection, rowset_id, &spec, &source, error));
    uint64_t rows;
    int code = tfs_parquet_encode_source(source, rewrite->writers, NULL, &rows, error);
    tfs_source_destroy(source);
    TFS_TRY(code);
    TFS_TRY(keep_chunks(rewrite, rows, group->chunks, error));
    for (size_t i = 0; i < rewrite->count; i++)
        tfs_shelf_add(gathering->shelf, gathering->selection->table->id,
                      group->chunks[rewrite->positions[i]]);
    return 0;
}

/* What decides a group's rows, but for the time of their last change. */
struct origin {
    uint64_t slot;
    uint64_t state;
    uint64_t unchanged_us; /* of every column */
};

/* Folding and expiry replace the files that tell when a column changed, so their ids count too. */
static struct origin origin_of(const struct tfs_gathering *gathering,
                               const struct tfs_row_group *group)
{
    const struct tfs_tablet_description *tablet = tfs_inspection_tablet(group->inspection);
    const struct tfs_rowset_description *rowset = group->rowset;
    struct origin origin = {
        .slot = HASH(gathering->view_hash, tablet->id, rowset != NULL ? rowset->id : 0),
        .state = HASH(tfs_inspection_replica(group->inspection).server_id,
                      tfs_snapshot_epoch(gathering->snapshot, tablet->id)),
        .unchanged_us = rowset != NULL ? tablet->version : tablet->memory_unchanged_us,
    };
    if (rowset == NULL) {
        origin.state = HASH(origin.state, tablet->flushed_index);
        for (size_t i = 0; i < tablet->rowset_count; i++)
            origin.state = HASH(origin.state, tablet->rowsets[i].id);
        return origin;
    }
    for (size_t i = 0; i < rowset->part_count; i++) {
        const struct tfs_part_description *part = &rowset->parts[i];
        if (part->kind == TFS_PART_BASE || part->kind == TFS_PART_UNDO)
            origin.state = HASH(origin.state, part->place.id);
        if (part->kind == TFS_PART_BASE)
            origin.unchanged_us = TFS_MIN(origin.unchanged_us, part->unchanged_us);
    }
    return origin;
}

/* The search begins at `hint`, as columns mostly come in the order of their parts. */
static const struct tfs_part_description *base_of(const struct tfs_rowset_description *rowset,
                                                  uint32_t column_id, size_t hint)
{
    for (size_t i = 0; rowset != NULL && i < rowset->part_count; i++) {
        const struct tfs_part_description *part = &rowset->parts[(hint + i) % rowset->part_count];
        if (part->kind == TFS_PART_BASE && part->column_id == column_id)
            return part;
    }
    return NULL;
}

static int find_chunk(struct rewrite *rewrite, struct tfs_row_group *group, struct origin origin,
                      size_t position, struct tfs_error *error)
{
    const struct tfs_gathering *gathering = rewrite->gathering;
    const struct tfs_tablet_description *tablet = tfs_inspection_tablet(group->inspection);
    uint32_t column_id = gathering->groups.columns[position].id;
    const struct tfs_part_description *part = base_of(group->rowset, column_id, position);
    bool filtered = gathering->spec.filter.count > 0;
    bool passes = part != NULL && part->clean && !filtered;
    /* Nothing tells when a column with no base data last changed, and a filter may name one. */
    uint64_t unchanged_us = part != NULL && !filtered ? part->unchanged_us : origin.unchanged_us;
    if (group->rowset != NULL && part == NULL)
        unchanged_us = 0;
    for (size_t i = 0; group->rowset != NULL && i < gathering->spec.filter.count; i++) {
        if (base_of(group->rowset, gathering->spec.filter.items[i].column_id, 0) == NULL)
            unchanged_us = 0;
    }
    struct tfs_piece_id id = {.slot = HASH(origin.slot, column_id)};
    id.state =
        passes ? HASH(id.slot, tfs_inspection_replica(group->inspection).server_id, part->place.id)
               : HASH(id.slot, origin.state, tablet->version - unchanged_us, 0);

    struct tfs_piece **chunk = &group->chunks[position];
    *chunk = passes ? NULL : tfs_shelf_find(gathering->shelf, id);
    *chunk = *chunk != NULL ? *chunk : tfs_edition_find(gathering->earlier, id);
    if (*chunk == NULL && passes)
        return tfs_piece_pass_through(gathering->runtime->env, id, group->inspection, part, chunk,
                                      error);
    if (*chunk == NULL)
        add_column(rewrite, position, id);
    return 0;
}

int tfs_row_group_fill(const struct tfs_gathering *gathering, struct tfs_row_group *group,
                       struct tfs_error *error)
{
    struct origin origin = origin_of(gathering, group);
    struct rewrite rewrite = {.gathering = gathering};
    struct tfs_shelf_claim claim = {.group = origin.slot};
    tfs_shelf_claim(gathering->shelf, &claim);
    int code = begin_rewrite(&rewrite, error);
    for (size_t i = 0; code == 0 && i < gathering->groups.column_count; i++)
        code = find_chunk(&rewrite, group, origin, i, error);
    if (code == 0 && rewrite.count > 0)
        code = encode(&rewrite, group, error);
    tfs_shelf_unclaim(gathering->shelf, &claim);
    end_rewrite(&rewrite);
    return code;
}

size_t tfs_row_group_memory_bytes(const struct tfs_row_group *group)
{
    const struct tfs_rowset_description *rowset = group->rowset;
    uint64_t bytes = rowset == NULL ? tfs_inspection_tablet(group->inspection)->memory_bytes : 0;
    for (size_t i = 0; rowset != NULL && i < rowset->part_count; i++)
        bytes += rowset->parts[i].place.length;
    return bytes + TFS_PARQUET_STAGING_BYTES;
}

int tfs_row_group_cut(const struct tfs_gathering *gathering, struct tfs_source *source,
                      uint64_t first_row, struct tfs_piece **chunks, bool *ended,
                      struct tfs_error *error)
{
    struct rewrite rewrite = {.gathering = gathering};
    uint64_t rows = 0;
    int code = begin_rewrite(&rewrite, error);
    for (size_t i = 0; code == 0 && i < gathering->groups.column_count; i++)
        add_column(&rewrite, i, (struct tfs_piece_id){HASH(gathering->view_hash, first_row, i), 0});
    if (code == 0)
        code = tfs_parquet_encode_source(source, rewrite.writers, ended, &rows, error);
    for (size_t i = 0; i < rewrite.count; i++)
        rewrite.ids[i].state = HASH(rewrite.ids[i].slot, gathering->spec.version, rows);
    if (code == 0)
        code = keep_chunks(&rewrite, rows, chunks, error);
    end_rewrite(&rewrite);
    return code;
}
