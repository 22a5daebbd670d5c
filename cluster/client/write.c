#include "cluster/client/write.h"

#include "cluster/client/carry.h"
#include "cluster/client/catalog.h"
#include "cluster/client/cells.h"
#include "cluster/client/matching.h"
#include "cluster/client/prepare.h"
#include "column/wide.h"

#include <stdlib.h>

/* As long as the wire can wait, twice over. */
#define ENDLESS_PATIENCE_US (TFS_SECOND_US * 3600 * 24 * 90)
/* Each check looks at the whole batch, so a writer that sends a line at a time gets only so many.
 */
enum {
    MAX_CHECKS = 128
};

struct tfs_write {
    const struct tfs_table *table; /* that the pieces are for; the shares may have its successor */
    struct tfs_batch_id first_id;  /* for `_row`; the shares take another if they start over */
    struct tfs_write_options options;
    struct tfs_arena arena; /* for the filters */
    struct tfs_buffer encoded_filter;
    struct tfs_shares shares;
    struct tfs_pile pile;
    enum tfs_operation operation;
    bool increments;
    uint64_t others; /* for tfs_piece_stamp */
    size_t checks;
    bool checked; /* the tablets have seen the small batch as it is now */
};

static bool replaces_matches(const struct tfs_write *write)
{
    return write->options.replace && write->options.filter.count > 0;
}

static bool was_dropped(const struct tfs_shares *shares)
{
    const struct tfs_table *table = NULL;
    struct tfs_error absent;
    tfs_client_refresh(shares->party.client);
    int code = tfs_client_get(shares->party.client, shares->table->id, &table, &absent);
    tfs_table_release(table);
    return code != 0;
}

static int explain(const struct tfs_write *write, int code, struct tfs_error *error)
{
    if (code == 0 || (write != NULL && write->shares.in_doubt))
        return code;
    if (write != NULL && write->shares.unsettled &&
        !(code == ENOENT && was_dropped(&write->shares)))
        return tfs_not_refused("the batch may or may not be written", error);
    return tfs_nothing_written(code, error);
}

/* Versions and `_row` must ascend even if the clock has been set back since the table was last
 * written. That matters to a remote client for `_row` alone, which is not worth a visit to every
 * tablet more than once. */
static int learn_version(struct tfs_client *client, const struct tfs_table *table, bool patient,
                         struct tfs_error *error)
{
    atomic_uint_least64_t *slot = &client->met_tables[table->id % TFS_COUNT(client->met_tables)];
    if (*slot == table->id ||
        (client->node == NULL && tfs_schema_column(table->schema, TFS_ROW_COLUMN_ID) == NULL))
        return 0;
    struct tfs_table_stat stat;
    int code = tfs_client_stat(client, table, &stat, error);
    if (code != 0)
        return code == ETIMEDOUT && patient ? 0 : code;
    tfs_client_saw(client, stat.version);
    *slot = table->id;
    return 0;
}

/* A replace of some families is one of all the cells that match, in those. */
static int keep_families(struct tfs_write *write, struct tfs_error *error)
{
    static const struct tfs_predicate any_row = {.column_id = TFS_WIDE_ID(TFS_WIDE_ROW),
                                                 .type.kind = TFS_BINARY,
                                                 .comparison = TFS_NOT_NULL};
    struct tfs_write_options *options = &write->options;
    if (options->families.count == 0)
        return 0;
    uint32_t *ids = TFS_ARENA_NEW(&write->arena, uint32_t, options->families.count);
    if (ids == NULL)
        return tfs_no_memory(error);
    options->families.ids =
        memcpy(ids, options->families.ids, options->families.count * sizeof *ids);
    if (options->replace && options->filter.count == 0)
        options->filter = (struct tfs_filter){&any_row, 1};
    return 0;
}

static int open_shares(struct tfs_write *write, struct tfs_client *client,
                       const struct tfs_table *table, struct tfs_batch_id batch_id,
                       struct tfs_error *error)
{
    const struct tfs_write_options *options = &write->options;
    bool filtered = options->filter.count > 0;
    struct tfs_write_request request = {
        .filter = tfs_buffer_slice(&write->encoded_filter),
        .command = {.batch_id = batch_id,
                    .schema_version = table->schema->version,
                    .replace = options->replace && !filtered,
                    .ignore = options->ignore,
                    .expected_version = options->expected_version},
    };
    /* A put may overwrite any cell, so a wide replace has nothing to check. */
    if (filtered && !(options->replace && tfs_schema_is_wide(table->schema)))
        request.condition = options->replace ? TFS_CONDITION_MATCH_OR_NEW : TFS_CONDITION_MATCH;
    TFS_TRY(tfs_shares_init(&write->shares, client, table, &request, error));
    write->shares.party.patience_us = options->patient ? ENDLESS_PATIENCE_US : 0;
    write->pile = (struct tfs_pile){.shares = &write->shares, .first_group = TFS_FIRST_LINE_GROUP};
    /* A replace, or a condition on the table's version, concerns every tablet. */
    if (request.command.replace || options->even_if_empty ||
        (options->expected_version != 0 && !replaces_matches(write)))
        return tfs_shares_need(&write->shares, (struct tfs_filter){0}, error);
    return 0;
}

/* Takes the piece, even on failure. */
static int pile_up(struct tfs_write *write, struct tfs_batch *piece, struct tfs_error *error)
{
    const struct tfs_table *table = write->shares.table;
    int code = table == write->table ? 0 : tfs_piece_carry(table->schema, &piece, error);
    if (code == 0)
        return tfs_pile_add(&write->pile, piece, error);
    tfs_batch_destroy(piece);
    return code;
}

static int carry_over(struct tfs_write *write, const struct tfs_table *keyed,
                      struct tfs_error *error)
{
    struct tfs_client *client = write->shares.party.client;
    if (write->shares.unsettled)
        return tfs_fail(error, ETIMEDOUT, "ADD PRIMARY KEY rewrote the table in mid-commit");
    if (write->shares.bulk)
        return tfs_refuse_carrying("the batch was too large to follow it", error);
    if (write->options.filter.count > 0)
        return tfs_refuse_carrying("a write under where/ cannot follow it", error);
    struct tfs_batch *rows = write->pile.small;
    tfs_shares_destroy(&write->shares);
    write->pile = (struct tfs_pile){0};
    write->checked = false;
    int code = open_shares(write, client, keyed, tfs_client_next_batch(client), error);
    if (code == 0 && rows != NULL)
        return pile_up(write, rows, error);
    tfs_batch_destroy(rows);
    return code;
}

/* Carries the batch over if the table has been given a key, and otherwise returns `code`. */
static int follow_key(struct tfs_write *write, int code, struct tfs_error *error)
{
    struct tfs_client *client = write->shares.party.client;
    if (code == ENOENT && tfs_schema_has_row_key(write->shares.table->schema))
        tfs_client_refresh(client);
    const struct tfs_table *keyed = tfs_client_keyed(client, write->shares.table);
    if (keyed != NULL)
        code = carry_over(write, keyed, error);
    tfs_table_release(keyed);
    return code;
}

int tfs_client_begin(struct tfs_client *client, const struct tfs_table *table,
                     struct tfs_write_options options, struct tfs_write **out,
                     struct tfs_error *error)
{
    if (table->schema == NULL)
        return tfs_fail(error, EINVAL, "the table has no schema yet: write one to schema.sql");
    TFS_TRY(tfs_filter_check(options.filter, table->schema, error));
    TFS_TRY(tfs_filter_check(options.lines, table->schema, error));
    /* If the tablets are gone, the batch will find out why. */
    int code = learn_version(client, table, options.patient, error);
    if (code != ENOENT || !tfs_schema_has_row_key(table->schema))
        TFS_TRY(explain(NULL, code, error));
    struct tfs_write *write = calloc(1, sizeof *write);
    if (write == NULL)
        return tfs_no_memory(error);
    write->first_id = tfs_client_next_batch(client);
    write->options = options;
    write->table = tfs_table_retain(table);
    if (options.filter.count > 0)
        tfs_filter_encode(&write->encoded_filter, options.filter);
    code = keep_families(write, error);
    if (code == 0)
        code = open_shares(write, client, table, write->first_id, error);
    if (code == 0 &&
        (write->encoded_filter.failed || !tfs_filter_keep(&write->arena, &write->options.filter) ||
         !tfs_filter_keep(&write->arena, &write->options.lines)))
        code = tfs_no_memory(error);
    if (code == 0)
        *out = write;
    else
        tfs_write_destroy(write);
    return code;
}

void tfs_write_destroy(struct tfs_write *write)
{
    if (write == NULL)
        return;
    tfs_pile_destroy(&write->pile);
    tfs_shares_destroy(&write->shares);
    tfs_buffer_destroy(&write->encoded_filter);
    tfs_arena_destroy(&write->arena);
    tfs_table_release(write->table);
    free(write);
}

int tfs_write_prepare(const struct tfs_write *write, struct tfs_batch *piece,
                      struct tfs_error *error)
{
    const struct tfs_schema *schema = write->table->schema;
    TFS_TRY(tfs_piece_fill_keys(schema, write->options.lines, piece, error));
    if (tfs_schema_is_wide(schema))
        TFS_TRY(tfs_piece_prepare_cells(schema, &write->options, write->first_id.time_us, piece,
                                        error));
    TFS_TRY(tfs_piece_prepare(schema, write->first_id, piece, error));
    TFS_TRY(tfs_piece_match(write->options.lines, piece, error));
    return replaces_matches(write) ? tfs_piece_match(write->options.filter, piece, error) : 0;
}

static int stamp_cells(struct tfs_write *write, struct tfs_batch *piece, struct tfs_error *error)
{
    write->increments |= memchr(piece->operations, TFS_INCREMENT, piece->rows) != NULL;
    if (write->increments && write->operation != TFS_INCREMENT) {
        tfs_batch_destroy(piece);
        return tfs_fail(error, EINVAL, "increments cannot share a batch with puts or deletes");
    }
    tfs_piece_stamp(write->shares.table->schema, &write->others, piece);
    return 0;
}

int tfs_write_add(struct tfs_write *write, struct tfs_batch *piece, struct tfs_error *error)
{
    int code = follow_key(write, 0, error);
    if (code != 0 || piece->rows == 0) {
        tfs_batch_destroy(piece);
        return code;
    }
    if (write->pile.lines == 0)
        write->operation = piece->operations[0];
    if (write->operation != piece->operations[0] ||
        memcmp(piece->operations, piece->operations + 1, piece->rows - 1) != 0)
        write->operation = TFS_MIXED;
    if (tfs_schema_is_wide(write->table->schema))
        TFS_TRY(stamp_cells(write, piece, error));
    write->checked = false;
    code = pile_up(write, piece, error);
    /* Only a bulk batch has asked a tablet, so this can only name the cause. */
    return explain(
        write, code == ENOENT && write->shares.bulk ? follow_key(write, code, error) : code, error);
}

int tfs_write_take(struct tfs_write *write, struct tfs_batch *piece, struct tfs_error *error)
{
    int code = tfs_write_prepare(write, piece, error);
    if (code == 0)
        return tfs_write_add(write, piece, error);
    tfs_batch_destroy(piece);
    return code;
}

static bool is_empty(const struct tfs_write *write)
{
    return write->pile.lines == 0 && !write->shares.party.request.command.replace &&
           !write->options.even_if_empty;
}

int tfs_write_check(struct tfs_write *write, struct tfs_error *error)
{
    if (write->shares.bulk || write->options.as_rowsets || is_empty(write) || write->checked ||
        (replaces_matches(write) && write->options.ignore) || write->checks++ >= MAX_CHECKS)
        return 0;
    int code = tfs_shares_check(&write->shares, write->pile.small, error);
    if (code == ENOENT && (code = follow_key(write, code, error)) == 0 && !write->shares.bulk)
        code = tfs_shares_check(&write->shares, write->pile.small, error);
    if (code == TFS_NEEDS_BULK)
        return 0;
    TFS_TRY(explain(write, code, error));
    write->checked = true;
    return 0;
}

static int commit(struct tfs_write *write, uint64_t *version, struct tfs_error *error)
{
    struct tfs_shares *shares = &write->shares;
    if (replaces_matches(write))
        return tfs_matching_commit(&write->pile, &write->options, version, error);
    if (is_empty(write))
        return 0;
    if (write->options.as_rowsets && write->pile.lines > 0)
        TFS_TRY(tfs_shares_become_bulk(shares, error));
    if (shares->bulk) {
        TFS_TRY(tfs_pile_stage(&write->pile, error));
    } else if (!write->checked) {
        TFS_TRY(tfs_shares_release(shares, error));
        TFS_TRY(tfs_shares_fill(shares, write->pile.small, error));
    }
    return tfs_shares_commit(shares, write->operation, write->pile.lines, version, error);
}

int tfs_write_commit(struct tfs_write *write, uint64_t *version, struct tfs_error *error)
{
    *version = 0;
    int code = commit(write, version, error);
    if (code == ENOENT && (code = follow_key(write, code, error)) == 0)
        code = commit(write, version, error);
    if (code == TFS_NEEDS_BULK && !write->shares.unsettled) {
        tfs_shares_start_over(&write->shares);
        if ((code = tfs_shares_become_bulk(&write->shares, error)) == 0)
            code = commit(write, version, error);
    }
    return explain(write, code, error);
}

uint64_t tfs_write_skipped(const struct tfs_write *write)
{
    uint64_t skipped = 0;
    for (size_t i = 0; i < write->shares.party.shares.count; i++)
        skipped += write->shares.party.shares.items[i]->skipped;
    return skipped;
}
