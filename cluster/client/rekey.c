/* The table's changes are listed by `_row`, and the successor knows its rows by the new key. So a
 * round deletes the keys that the changed rows had, and then inserts those rows as they are now. */
#include "cluster/client/rekey.h"

#include "column/gather.h"

#include <string.h>

#define PIECE_PARTS (TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS)

struct round {
    const struct tfs_schema *schema;
    struct tfs_snapshot *snapshot;
    struct tfs_write *write;
    struct tfs_scan_spec rows;   /* all of them, or those that have changed */
    struct tfs_scan_spec former; /* the key's columns, as they were copied */
    uint64_t line;               /* in the first round, that of rows.csv */
    /* The former rows of one tablet. */
    struct tfs_source *source;
    const struct tfs_batch *batch;
    size_t row;
    bool exhausted;
    uint32_t column_ids[TFS_MAX_COLUMNS], key_ids[TFS_MAX_COLUMNS];
};

typedef int piece_filler(struct round *round, const struct tfs_batch *rows, struct tfs_batch *piece,
                         struct tfs_error *error);

static void end_line(struct round *round, struct tfs_batch *piece, enum tfs_operation operation)
{
    piece->operations[piece->rows] = (uint8_t)operation;
    piece->lines[piece->rows] = ++round->line;
    piece->keys[piece->rows++] = (struct tfs_slice){0};
}

static int fill_inserts(struct round *round, const struct tfs_batch *rows, struct tfs_batch *piece,
                        struct tfs_error *error)
{
    struct tfs_batch values = {.capacity = piece->capacity,
                               .vector_count = piece->vector_count,
                               .vectors = piece->vectors};
    for (size_t start = 0, end = 0; start < rows->rows; start = ++end) {
        while (end < rows->rows && (round->rows.since == 0 || rows->operations[end] != TFS_DELETE))
            end++;
        tfs_batch_append(&values, rows, start, end - start);
    }
    while (piece->rows < values.rows)
        end_line(round, piece, TFS_INSERT);
    return tfs_batch_own_bytes(piece, 0, error);
}

/* Goes to the first former row at or above a key. Keys must ascend. */
static int reach(struct round *round, struct tfs_slice key, struct tfs_error *error)
{
    const struct tfs_batch *batch = round->batch;
    if (batch == NULL || tfs_slice_compare(batch->keys[batch->rows - 1], key) < 0) {
        TFS_TRY(round->source->seek(round->source, key, error));
        TFS_TRY(round->source->next(round->source, &round->batch, error));
        round->row = 0;
        round->exhausted = round->batch == NULL;
    }
    while (round->batch != NULL && tfs_slice_compare(round->batch->keys[round->row], key) < 0)
        round->row++;
    return 0;
}

static int fill_deletes(struct round *round, const struct tfs_batch *rows, struct tfs_batch *piece,
                        struct tfs_error *error)
{
    const struct tfs_schema *schema = round->schema;
    for (size_t i = 0; i < schema->column_count; i++)
        tfs_vector_fill(&piece->vectors[i], 0, rows->rows, (struct tfs_datum){.state = TFS_ABSENT});
    for (size_t row = 0; row < rows->rows && !round->exhausted; row++) {
        TFS_TRY(reach(round, rows->keys[row], error));
        if (round->batch == NULL ||
            !tfs_slice_equal(round->batch->keys[round->row], rows->keys[row]))
            continue;
        for (size_t i = 0; i < schema->key_count; i++)
            tfs_vector_put(&piece->vectors[schema->key[i]], piece->rows,
                           tfs_vector_get(&round->batch->vectors[i], round->row));
        end_line(round, piece, TFS_DELETE);
        TFS_TRY(tfs_batch_own_bytes(piece, piece->rows - 1, error));
    }
    return 0;
}

static int add_piece(struct round *round, const struct tfs_batch *rows, piece_filler *fill,
                     struct tfs_error *error)
{
    struct tfs_batch *piece = NULL;
    TFS_TRY(tfs_batch_create_like(rows, rows->rows, PIECE_PARTS, &piece, error));
    int code = fill(round, rows, piece, error);
    if (code == 0)
        return tfs_write_take(round->write, piece, error);
    tfs_batch_destroy(piece);
    return code;
}

static int add_tablet(struct round *round, uint64_t tablet_id, piece_filler *fill,
                      struct tfs_error *error)
{
    struct tfs_source *source = NULL;
    const struct tfs_batch *rows = NULL;
    round->source = NULL;
    round->batch = NULL;
    round->exhausted = false;
    int code = tfs_snapshot_scan(round->snapshot, tablet_id, &round->rows, &source, error);
    if (code == 0 && fill == fill_deletes)
        code = tfs_snapshot_scan(round->snapshot, tablet_id, &round->former, &round->source, error);
    while (code == 0 && !round->exhausted && (code = source->next(source, &rows, error)) == 0 &&
           rows != NULL)
        code = add_piece(round, rows, fill, error);
    tfs_source_destroy(round->source);
    tfs_source_destroy(source);
    return code;
}

static int add_lines(struct round *round, uint64_t since, struct tfs_error *error)
{
    const struct tfs_schema *schema = round->schema;
    for (size_t i = 0; i < schema->column_count; i++)
        round->column_ids[i] = schema->columns[i].id;
    for (size_t i = 0; i < schema->key_count; i++)
        round->key_ids[i] = schema->columns[schema->key[i]].id;
    round->rows =
        (struct tfs_scan_spec){TFS_LATEST, since, .column_ids = round->column_ids,
                               .column_count = schema->column_count, .with_keys = since != 0};
    round->former = (struct tfs_scan_spec){since, .column_ids = round->key_ids,
                                           .column_count = schema->key_count, .with_keys = true};
    size_t count = 0;
    const uint64_t *tablet_ids = tfs_snapshot_tablets(round->snapshot, &count);
    for (size_t i = 0; since != 0 && i < count; i++)
        TFS_TRY(add_tablet(round, tablet_ids[i], fill_deletes, error));
    for (size_t i = 0; i < count; i++)
        TFS_TRY(add_tablet(round, tablet_ids[i], fill_inserts, error));
    return 0;
}

/* The lines of a later round are in no file. */
static int explain(bool first, int code, struct tfs_error *error)
{
    if (code != EEXIST && code != EINVAL)
        return code;
    if (first)
        return tfs_context(error, "rows.csv does not fit that key");
    struct tfs_error cause = *error;
    const char *rest = cause.message;
    if (tfs_string_begins(rest, "line "))
        rest += strspn(rest + strlen("line "), "0123456789:, ") + strlen("line ");
    return tfs_fail(error, code, "a row that was written meanwhile does not fit that key: %s",
                    rest);
}

int tfs_rekey_advance(struct tfs_rekey *rekey, uint64_t version, struct tfs_error *error)
{
    uint64_t since = rekey->copied != NULL ? tfs_snapshot_version(rekey->copied) : 0;
    struct round round = {.schema = rekey->successor.table->schema, .line = 1};
    /* A commit that changed nothing still counts, or the table's version would go back. */
    struct tfs_write_options options = {.replace = since == 0, .even_if_empty = true};
    if (since != 0 && version == since)
        return 0;
    TFS_TRY(tfs_client_snapshot_held(rekey->client, rekey->table, version, since, &round.snapshot,
                                     error));
    tfs_client_saw(rekey->client, tfs_snapshot_version(round.snapshot));
    int code = 0;
    if (since == 0 || tfs_snapshot_version(round.snapshot) != since) {
        code =
            tfs_client_begin(rekey->client, rekey->successor.table, options, &round.write, error);
        if (code == 0)
            code = add_lines(&round, since, error);
        if (code == 0)
            code = tfs_write_commit(round.write, &rekey->version, error);
        tfs_write_destroy(round.write);
    }
    tfs_snapshot_destroy(code == 0 ? rekey->copied : round.snapshot);
    if (code == 0)
        rekey->copied = round.snapshot;
    rekey->lines = round.line - 1;
    return explain(since == 0, code, error);
}
