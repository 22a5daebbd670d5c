#include "unit/cluster/support/ledger.h"

#include "column/key.h"

#include <inttypes.h>
#include <stdio.h>

struct rig *ledger_create(const char *history, struct rig_options options)
{
    char statement[128];
    snprintf(statement, sizeof statement,
             "CREATE TABLE (id bigint PRIMARY KEY, n bigint, note text) WITH (history = '%s')",
             history);
    return rig_create_sql(statement, options);
}

struct tfs_batch *ledger_piece(const struct rig *rig, struct ledger_lines lines)
{
    struct tfs_batch *piece = rig_piece(rig, lines.count);
    char *note = tfs_arena_bytes(&piece->arena, lines.note_bytes);
    if (note == NULL)
        abort();
    memset(note, 'x', lines.note_bytes);
    for (; piece->rows < lines.count; piece->rows++) {
        size_t row = piece->rows;
        struct tfs_datum id = {.value.integer = lines.first + (int64_t)row};
        piece->operations[row] = (uint8_t)lines.operation;
        tfs_vector_put(&piece->vectors[LEDGER_ID], row, id);
        tfs_vector_put(&piece->vectors[LEDGER_N], row,
                       (struct tfs_datum){.value.integer = lines.n});
        if (lines.note_bytes > 0)
            tfs_vector_put(&piece->vectors[LEDGER_NOTE], row,
                           (struct tfs_datum){.value.bytes = {note, lines.note_bytes}});
    }
    return piece;
}

int ledger_try(struct rig *rig, struct ledger_lines lines, struct tfs_error *error)
{
    uint64_t version;
    return rig_commit(rig, ledger_piece(rig, lines), (struct tfs_write_options){0}, &version,
                      error);
}

int ledger_try_bulk(struct rig *rig, struct ledger_lines lines, struct tfs_error *error)
{
    struct tfs_batch *piece = ledger_piece(rig, lines);
    struct tfs_shares shares;
    struct rig_cut cut = {.group_rows = lines.count / 2 + 1};
    uint64_t version;
    int code = rig_stage(rig, piece, (struct tfs_write_options){0}, cut, &shares, error);
    if (code == 0)
        code = tfs_shares_commit(&shares, lines.operation, lines.count, &version, error);
    tfs_shares_destroy(&shares);
    tfs_batch_destroy(piece);
    return code;
}

uint64_t ledger_write(struct rig *rig, struct ledger_lines lines)
{
    struct tfs_error error;
    OK(ledger_try(rig, lines, &error));
    return rig_stat(rig).version;
}

uint64_t ledger_bulk(struct rig *rig, struct ledger_lines lines)
{
    struct tfs_error error;
    OK(ledger_try_bulk(rig, lines, &error));
    return rig_stat(rig).version;
}

struct tfs_source *ledger_scan(struct tfs_snapshot *snapshot)
{
    struct tfs_error error;
    const struct tfs_table *table = tfs_snapshot_table(snapshot);
    const struct tfs_column *columns = table->schema->columns;
    uint32_t ids[] = {columns[LEDGER_ID].id, columns[LEDGER_N].id};
    struct tfs_scan_spec spec = {TFS_LATEST, .column_ids = ids, .column_count = TFS_COUNT(ids)};
    struct tfs_source *source;
    OK(tfs_snapshot_scan(snapshot, table->tablet_ids[0], &spec, &source, &error));
    return source;
}

struct stretch {
    int64_t first, count, n;
};

static void put_stretch(struct tfs_buffer *text, struct stretch stretch)
{
    if (stretch.count == 0)
        return;
    tfs_buffer_printf(text, "%s%" PRId64, text->size > 0 ? " " : "", stretch.first);
    if (stretch.count > 1)
        tfs_buffer_printf(text, "-%" PRId64, stretch.first + stretch.count - 1);
    tfs_buffer_printf(text, "=%" PRId64, stretch.n);
}

void ledger_expect_scan(struct tfs_source *source, const char *rows)
{
    struct tfs_error error;
    struct tfs_buffer text = {0};
    struct stretch stretch = {0};
    for (const struct tfs_batch *batch;;) {
        OK(source->next(source, &batch, &error));
        if (batch == NULL)
            break;
        for (size_t row = 0; row < batch->rows; row++, stretch.count++) {
            int64_t id = batch->vectors[LEDGER_ID].integers[row];
            int64_t n = batch->vectors[LEDGER_N].integers[row];
            if (id == stretch.first + stretch.count && n == stretch.n)
                continue;
            put_stretch(&text, stretch);
            stretch = (struct stretch){id, 0, n};
        }
    }
    put_stretch(&text, stretch);
    assert_string_equal(text.size > 0 ? text.data : "", rows);
    tfs_buffer_destroy(&text);
    tfs_source_destroy(source);
}

void ledger_expect(struct rig *rig, uint64_t version, const char *rows)
{
    struct tfs_error error;
    struct tfs_snapshot *snapshot;
    OK(tfs_client_snapshot(rig->client, rig->table, version, 0, &snapshot, &error));
    ledger_expect_scan(ledger_scan(snapshot), rows);
    tfs_snapshot_destroy(snapshot);
}

void ledger_read_all(struct tfs_snapshot *snapshot, int64_t *n, size_t count)
{
    struct tfs_error error;
    struct tfs_scan_spec spec = {.version = TFS_LATEST, .column_count = 2};
    size_t next_id = 0, tablet_count;
    const uint64_t *tablet_ids = tfs_snapshot_tablets(snapshot, &tablet_count);
    for (size_t i = 0; i < tablet_count; i++) {
        struct tfs_source *source;
        const struct tfs_batch *batch;
        OK(tfs_snapshot_scan(snapshot, tablet_ids[i], &spec, &source, &error));
        do {
            OK(source->next(source, &batch, &error));
            for (size_t row = 0; batch != NULL && row < batch->rows; row++) {
                assert_true(next_id < count);
                assert_int_equal(batch->vectors[LEDGER_ID].integers[row], next_id);
                n[next_id++] = batch->vectors[LEDGER_N].integers[row];
            }
        } while (batch != NULL);
        tfs_source_destroy(source);
    }
    assert_int_equal(next_id, count);
}

void ledger_flush(struct rig *rig)
{
    struct tfs_error error;
    OK(tfs_client_upkeep(rig->client, rig->table, TFS_UPKEEP_FLUSH, &error));
}

void ledger_compact(struct rig *rig)
{
    struct tfs_error error;
    OK(tfs_client_upkeep(rig->client, rig->table, TFS_UPKEEP_COMPACT, &error));
}

static int choose_by_lowest_id(void *lowest_ids, const struct tfs_layout *layout,
                               const struct tfs_horizon *horizon, struct tfs_compaction *step,
                               struct tfs_error *error)
{
    if (horizon->min_key.size > 0)
        return 0; /* the list of commits */
    step->kind = TFS_COMPACT_MERGE;
    step->score = 1;
    for (size_t i = 0; i < layout->rowsets.count; i++) {
        struct tfs_rowset *rowset = layout->rowsets.items[i];
        struct tfs_cursor key = tfs_cursor_of(rowset->min_key);
        if (*(const uint64_t *)lowest_ids >> tfs_key_take(&key, TFS_STORE_INTEGER, NULL).integer &
            1)
            TFS_TRY(tfs_rowsets_take(&step->inputs, tfs_rowset_retain(rowset), error));
    }
    return 0;
}

void ledger_merge(struct rig *rig, uint64_t lowest_ids)
{
    struct tfs_error error;
    enum tfs_compaction_kind kind;
    struct tfs_chooser chooser = {choose_by_lowest_id, &lowest_ids};
    OK(tfs_tablet_compact_by(rig->replica->tablet, chooser, true, &kind, &error));
    assert_int_equal(kind, TFS_COMPACT_MERGE);
}

size_t ledger_rowsets(const struct rig *rig)
{
    struct tfs_layout *layout = tfs_tablet_layout(rig->replica->tablet);
    size_t count = layout->rowsets.count;
    tfs_layout_release(layout);
    return count;
}

uint64_t ledger_changes(const struct rig *rig, enum tfs_part_kind kind)
{
    struct tfs_layout *layout = tfs_tablet_layout(rig->replica->tablet);
    uint64_t changes = 0;
    for (size_t i = 0; i < layout->rowsets.count; i++) {
        const tfs_parts *files = &layout->rowsets.items[i]->parts[kind];
        for (size_t file = 0; file < files->count; file++)
            changes += files->items[file].deltas.changes;
    }
    tfs_layout_release(layout);
    return changes;
}
