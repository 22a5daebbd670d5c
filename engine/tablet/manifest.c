/* The manifest's format: a header, then one frame for each section, each beginning with its tag. */
#include "engine/tablet/manifest.h"

#include "base/frame.h"
#include "engine/compact/carry.h"
#include "engine/tablet/dump.h"

#include <stdlib.h>

const struct tfs_format tfs_manifest_format = {"TFSMANIF", 1, "manifest"};

/* These numbers are stored. END comes last, so that a file cut between frames is noticed. */
enum section {
    END,
    IDENTITY,
    CHECKPOINT,
    SCHEMA,
    HISTORY,
    STORE,
    STAGED,
    CARRIED,
    SECTIONS
};

struct encoder {
    struct tfs_buffer *out;
    tfs_block_list *named;
    uint64_t version;
};

static size_t begin_section(struct tfs_buffer *out, enum section section)
{
    size_t start = tfs_frame_begin(out);
    tfs_buffer_put_u8(out, (uint8_t)section);
    return start;
}

static void put_numbers(struct tfs_buffer *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tfs_buffer_put_varint(out, numbers[i]);
}

#define PUT_NUMBERS(out, ...)                   \
    put_numbers(out, (uint64_t[]){__VA_ARGS__}, \
                sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static int put_part(const struct encoder *encoder, size_t kind, const struct tfs_part *part,
                    struct tfs_error *error)
{
    const struct tfs_delta_summary *deltas = &part->deltas;
    PUT_NUMBERS(encoder->out, kind, tfs_block_place(part->block)->id);
    if (kind == TFS_PART_BASE)
        PUT_NUMBERS(encoder->out, part->column_id);
    if (kind >= TFS_PART_UNDO)
        PUT_NUMBERS(encoder->out, deltas->min_version, deltas->max_version, deltas->changes,
                    deltas->updates, deltas->cell_bytes, deltas->column_mask);
    TFS_TRY(TFS_PUSH(encoder->named, part->block, error));
    tfs_block_retain(part->block);
    return 0;
}

static int put_rowset(const struct encoder *encoder, const struct tfs_rowset *rowset,
                      struct tfs_error *error)
{
    /* A replace after the checkpoint is in the log, and will be replayed. */
    uint64_t retired = rowset->retired <= encoder->version ? rowset->retired : 0;
    size_t part_count = 0;
    for (size_t kind = 0; kind < TFS_PART_KINDS; kind++)
        part_count += rowset->parts[kind].count;
    PUT_NUMBERS(encoder->out, rowset->id, rowset->rows, rowset->foreign_rows,
                rowset->schema_version, rowset->born, retired);
    tfs_buffer_put_slice(encoder->out, rowset->min_key);
    tfs_buffer_put_slice(encoder->out, rowset->max_key);
    PUT_NUMBERS(encoder->out, part_count);
    for (size_t kind = 0; kind < TFS_PART_KINDS; kind++) {
        for (size_t i = 0; i < rowset->parts[kind].count; i++)
            TFS_TRY(put_part(encoder, kind, &rowset->parts[kind].items[i], error));
    }
    return 0;
}

static int put_store(const struct encoder *encoder, struct tfs_tablet *tablet, size_t store,
                     struct tfs_error *error)
{
    struct tfs_layout *layout = tfs_tablet_store(tablet, store);
    size_t start = begin_section(encoder->out, STORE);
    PUT_NUMBERS(encoder->out, store, layout->rowsets.count);
    int code = 0;
    for (size_t i = 0; code == 0 && i < layout->rowsets.count; i++)
        code = put_rowset(encoder, layout->rowsets.items[i], error);
    tfs_frame_end(encoder->out, start);
    tfs_layout_release(layout);
    return code;
}

static int put_arrival(const struct encoder *encoder, const struct tfs_arrival *arrival,
                       struct tfs_error *error)
{
    TFS_TRY(put_rowset(encoder, arrival->group.rowset, error));
    PUT_NUMBERS(encoder->out, arrival->group.number, arrival->group.operation);
    tfs_buffer_put_slice(encoder->out, tfs_buffer_slice(&arrival->written));
    return 0;
}

static int put_staging(const struct encoder *encoder, struct tfs_staging *staging,
                       struct tfs_error *error)
{
    size_t start = begin_section(encoder->out, STAGED);
    int code = 0;
    tfs_lock(&staging->lock);
    tfs_batch_id_put(encoder->out, staging->id);
    PUT_NUMBERS(encoder->out, staging->logged, staging->arrivals.count);
    for (size_t i = 0; code == 0 && i < staging->arrivals.count; i++)
        code = put_arrival(encoder, &staging->arrivals.items[i], error);
    tfs_unlock(&staging->lock);
    tfs_frame_end(encoder->out, start);
    return code;
}

static void put_range(struct tfs_buffer *out, struct tfs_tablet *tablet)
{
    struct tfs_layout *rows = tfs_tablet_layout(tablet);
    struct tfs_split split = tablet->split;
    split.key = rows->range.upper;
    tfs_buffer_put_slice(out, rows->range.lower);
    tfs_split_encode(out, &split);
    tfs_layout_release(rows);
}

static void put_state(struct tfs_buffer *out, struct tfs_tablet *tablet)
{
    const struct tfs_site *site = &tablet->site;
    size_t start = begin_section(out, IDENTITY);
    PUT_NUMBERS(out, site->tablet_id, site->table_id, tablet->epoch, site->next_rowset_id,
                tablet->origin.version, tablet->origin.voter_count);
    put_numbers(out, tablet->origin.voters, tablet->origin.voter_count);
    PUT_NUMBERS(out, tablet->origin.revision, tablet->origin.late_founder);
    put_range(out, tablet);
    tfs_frame_end(out, start);

    start = begin_section(out, CHECKPOINT);
    PUT_NUMBERS(out, tablet->flushed.index, tablet->flushed.version, tablet->flushed.rows);
    tfs_buffer_put_slice(out, tfs_buffer_slice(&tablet->flushed.stamp));
    tfs_buffer_put_slice(out, tfs_buffer_slice(&tablet->flushed.ledger));
    tfs_frame_end(out, start);

    start = begin_section(out, SCHEMA);
    tfs_schema_encode(out, tablet->flushed.schema);
    tfs_frame_end(out, start);

    start = begin_section(out, HISTORY);
    tfs_lock(&tablet->lock);
    tfs_history_encode(out, &tablet->history, tfs_monotonic_us(site->runtime));
    tfs_buffer_put_varint(out, tablet->swept.version);
    tfs_buffer_put_varint(out, tablet->swept.time_us);
    tfs_buffer_put_varint(out, tablet->swept.rows);
    tfs_buffer_put_varint(out, tablet->swept.bytes);
    tfs_unlock(&tablet->lock);
    tfs_frame_end(out, start);
}

int tfs_manifest_encode(struct tfs_tablet *tablet, struct tfs_buffer *out, tfs_block_list *named,
                        struct tfs_error *error)
{
    struct encoder encoder = {out, named, tablet->flushed.version};
    tfs_header_put(out, &tfs_manifest_format);
    put_state(out, tablet);
    for (size_t store = 0; store < TFS_STORES; store++)
        TFS_TRY(put_store(&encoder, tablet, store, error));
    for (size_t i = 0; i < tablet->flushed_stagings.count; i++)
        TFS_TRY(put_staging(&encoder, tablet->flushed_stagings.items[i], error));
    if (tablet->carried.size > 0) {
        size_t start = begin_section(out, CARRIED);
        tfs_buffer_put_slice(out, tfs_buffer_slice(&tablet->carried));
        tfs_frame_end(out, start);
    }
    tfs_frame_end(out, begin_section(out, END));
    return tfs_buffer_check(out, error);
}

static void get_part(struct tfs_cursor *cursor, struct tfs_stored_part *part)
{
    uint64_t kind = tfs_cursor_varint(cursor);
    cursor->failed |= kind >= TFS_PART_KINDS;
    part->kind = cursor->failed ? TFS_PART_BASE : (enum tfs_part_kind)kind;
    part->block_id = tfs_cursor_varint(cursor);
    if (part->kind == TFS_PART_BASE)
        part->column_id = (uint32_t)tfs_cursor_varint(cursor);
    if (part->kind < TFS_PART_UNDO)
        return;
    part->deltas.min_version = tfs_cursor_varint(cursor);
    part->deltas.max_version = tfs_cursor_varint(cursor);
    part->deltas.changes = tfs_cursor_varint(cursor);
    part->deltas.updates = tfs_cursor_varint(cursor);
    part->deltas.cell_bytes = tfs_cursor_varint(cursor);
    part->deltas.column_mask = tfs_cursor_varint(cursor);
}

static int get_rowset(struct tfs_cursor *cursor, struct tfs_arena *arena,
                      struct tfs_stored_rowset *rowset, struct tfs_error *error)
{
    rowset->id = tfs_cursor_varint(cursor);
    rowset->rows = (uint32_t)tfs_cursor_varint(cursor);
    rowset->foreign_rows = (uint32_t)tfs_cursor_varint(cursor);
    rowset->schema_version = (uint32_t)tfs_cursor_varint(cursor);
    rowset->born = tfs_cursor_varint(cursor);
    rowset->retired = tfs_cursor_varint(cursor);
    rowset->retired = rowset->retired == 0 ? TFS_LATEST : rowset->retired;
    rowset->min_key = tfs_cursor_slice(cursor);
    rowset->max_key = tfs_cursor_slice(cursor);
    rowset->part_count = tfs_cursor_count(cursor);
    rowset->parts = TFS_ARENA_NEW(arena, struct tfs_stored_part, rowset->part_count);
    if (rowset->parts == NULL)
        return tfs_no_memory(error);
    size_t counts[TFS_PART_KINDS] = {0};
    for (size_t i = 0; i < rowset->part_count; i++) {
        get_part(cursor, &rowset->parts[i]);
        counts[rowset->parts[i].kind]++;
    }
    cursor->failed |= rowset->foreign_rows >= rowset->rows || counts[TFS_PART_BASE] == 0 ||
                      counts[TFS_PART_BLOOM] != 1 || counts[TFS_PART_INDEX] != 1;
    return 0;
}

static int get_rowsets(struct tfs_cursor *cursor, struct tfs_arena *arena, bool staged,
                       struct tfs_stored_rowsets *rowsets, struct tfs_error *error)
{
    rowsets->count = tfs_cursor_count(cursor);
    rowsets->items = TFS_ARENA_NEW(arena, struct tfs_stored_rowset, rowsets->count);
    if (rowsets->items == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < rowsets->count; i++) {
        TFS_TRY(get_rowset(cursor, arena, &rowsets->items[i], error));
        if (!staged)
            continue;
        rowsets->items[i].number = tfs_cursor_varint(cursor);
        uint64_t operation = tfs_cursor_varint(cursor);
        cursor->failed |= operation > TFS_UPSERT;
        rowsets->items[i].operation = (enum tfs_operation)(cursor->failed ? 0 : operation);
        rowsets->items[i].written = tfs_cursor_slice(cursor);
    }
    return 0;
}

static void get_identity(struct tfs_cursor *cursor, struct tfs_manifest *manifest)
{
    struct tfs_tablet_origin *origin = &manifest->origin;
    manifest->tablet_id = tfs_cursor_varint(cursor);
    origin->table_id = tfs_cursor_varint(cursor);
    manifest->epoch = tfs_cursor_varint(cursor);
    manifest->next_rowset_id = tfs_cursor_varint(cursor);
    origin->version = tfs_cursor_varint(cursor);
    size_t count = tfs_cursor_count(cursor);
    cursor->failed |= count > TFS_MAX_VOTERS;
    origin->voter_count = cursor->failed ? 0 : count;
    for (size_t i = 0; i < origin->voter_count; i++)
        origin->voters[i] = tfs_cursor_varint(cursor);
    origin->revision = tfs_cursor_varint(cursor);
    origin->late_founder = tfs_cursor_varint(cursor) != 0;
    manifest->lower = tfs_cursor_slice(cursor);
    manifest->split = tfs_split_decode(cursor);
}

static int get_staging(struct tfs_cursor *cursor, struct tfs_manifest *manifest,
                       struct tfs_error *error)
{
    struct tfs_stored_staging staging = {.id = tfs_batch_id_get(cursor)};
    staging.logged = tfs_cursor_varint(cursor) != 0;
    TFS_TRY(get_rowsets(cursor, &manifest->arena, true, &staging.groups, error));
    return TFS_PUSH(&manifest->stagings, staging, error);
}

static int get_section(struct tfs_cursor *cursor, enum section section, int64_t now_us,
                       struct tfs_manifest *manifest, struct tfs_error *error)
{
    switch (section) {
    case IDENTITY:
        get_identity(cursor, manifest);
        return 0;
    case CHECKPOINT: {
        manifest->checkpoint.index = tfs_cursor_varint(cursor);
        manifest->checkpoint.version = tfs_cursor_varint(cursor);
        manifest->checkpoint.rows = tfs_cursor_varint(cursor);
        struct tfs_slice stamp = tfs_cursor_slice(cursor);
        tfs_buffer_put(&manifest->checkpoint.stamp, stamp.data, stamp.size);
        TFS_TRY(tfs_buffer_check(&manifest->checkpoint.stamp, error));
        struct tfs_slice ledger = tfs_cursor_slice(cursor);
        tfs_buffer_put(&manifest->checkpoint.ledger, ledger.data, ledger.size);
        return tfs_buffer_check(&manifest->checkpoint.ledger, error);
    }
    case SCHEMA:
        tfs_schema_release(manifest->origin.schema);
        manifest->origin.schema = NULL;
        return tfs_schema_decode(cursor, &manifest->origin.schema, error);
    case HISTORY:
        tfs_history_decode(cursor, &manifest->history, now_us);
        manifest->swept.version = tfs_cursor_varint(cursor);
        manifest->swept.time_us = tfs_cursor_varint(cursor);
        manifest->swept.rows = tfs_cursor_varint(cursor);
        manifest->swept.bytes = tfs_cursor_varint(cursor);
        return 0;
    case STORE: {
        uint64_t store = tfs_cursor_varint(cursor);
        cursor->failed |= store >= TFS_STORES;
        return cursor->failed
                   ? 0
                   : get_rowsets(cursor, &manifest->arena, false, &manifest->stores[store], error);
    }
    case STAGED:
        return get_staging(cursor, manifest, error);
    case CARRIED:
        manifest->carried = tfs_cursor_slice(cursor);
        return tfs_carry_load(manifest->carried, NULL, error);
    default:
        return 0;
    }
}

int tfs_manifest_decode(struct tfs_slice file, int64_t now_us, struct tfs_manifest *manifest,
                        struct tfs_error *error)
{
    const unsigned required = (1U << STAGED) - 1;
    *manifest = (struct tfs_manifest){0};
    struct tfs_cursor frames = tfs_cursor_of(file);
    TFS_TRY(tfs_header_read(&frames, &tfs_manifest_format, error));
    unsigned seen = 0;
    while ((seen & 1U << END) == 0) {
        struct tfs_slice payload;
        if (!tfs_frame_read(&frames, &payload))
            return tfs_fail(error, EIO, "the manifest fails its checksum");
        struct tfs_cursor cursor = tfs_cursor_of(payload);
        uint8_t section = tfs_cursor_u8(&cursor);
        if (section >= SECTIONS)
            return tfs_fail(error, ENOTSUP, "manifest section %u is unknown; " TFS_USE_NEWER,
                            section);
        TFS_TRY(get_section(&cursor, section, now_us, manifest, error));
        TFS_TRY(tfs_cursor_check(&cursor, "the manifest", error));
        seen |= 1U << section;
    }
    return (seen & required) == required ? 0 : tfs_fail(error, EIO, "the manifest lacks a section");
}

void tfs_manifest_destroy(struct tfs_manifest *manifest)
{
    tfs_checkpoint_destroy(&manifest->checkpoint);
    tfs_schema_release(manifest->origin.schema);
    free(manifest->stagings.items);
    tfs_arena_destroy(&manifest->arena);
}
