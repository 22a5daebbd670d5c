#include "cluster/client/write.h"

#include "cluster/client/matching.h"
#include "cluster/client/prepare.h"

#include <stdlib.h>

/* As long as the wire can wait, twice over. */
#define ENDLESS_PATIENCE_US (TFS_SECOND_US * 3600 * 24 * 90)
/* Each check looks at the whole batch, so a writer that sends a line at a time gets only so many.
 */
enum {
    MAX_CHECKS = 128
};

struct tfs_write {
    struct tfs_batch_id first_id; /* for `_row`; the shares take another if they start over */
    struct tfs_write_options options;
    struct tfs_arena arena; /* for the filters */
    struct tfs_buffer encoded_filter;
    struct tfs_shares shares;
    struct tfs_pile pile;
    enum tfs_operation operation;
    size_t checks;
    bool checked; /* the tablets have seen the small batch as it is now */
};

static bool replaces_matches(const struct tfs_write *write)
{
    return write->options.replace && write->options.filter.count > 0;
}

static int explain(const struct tfs_write *write, int code, struct tfs_error *error)
{
    if (code != ETIMEDOUT || (write != NULL && write->shares.in_doubt))
        return code;
    struct tfs_error cause = *error;
    return tfs_fail(error, code, "%s; nothing was written", cause.message);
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

static int open_write(struct tfs_write *write, struct tfs_client *client,
                      const struct tfs_table *table, struct tfs_error *error)
{
    struct tfs_write_options *options = &write->options;
    bool filtered = options->filter.count > 0;
    if (filtered)
        tfs_filter_encode(&write->encoded_filter, options->filter);
    struct tfs_write_request request = {
        .filter = tfs_buffer_slice(&write->encoded_filter),
        .command = {.batch_id = write->first_id,
                    .schema_version = table->schema->version,
                    .replace = options->replace && !filtered,
                    .ignore = options->ignore,
                    .expected_version = options->expected_version},
    };
    if (filtered)
        request.condition = options->replace ? TFS_CONDITION_MATCH_OR_NEW : TFS_CONDITION_MATCH;
    TFS_TRY(tfs_shares_init(&write->shares, client, table, &request, error));
    write->shares.party.patience_us = options->patient ? ENDLESS_PATIENCE_US : 0;
    write->pile = (struct tfs_pile){.shares = &write->shares, .first_group = TFS_FIRST_LINE_GROUP};
    if (write->encoded_filter.failed || !tfs_filter_keep(&write->arena, &options->filter) ||
        !tfs_filter_keep(&write->arena, &options->lines))
        return tfs_no_memory(error);
    /* A replace, or a condition on the table's version, concerns every tablet. */
    if (request.command.replace || (options->expected_version != 0 && !replaces_matches(write)))
        return tfs_shares_need(&write->shares, (struct tfs_filter){0}, error);
    return 0;
}

int tfs_client_begin(struct tfs_client *client, const struct tfs_table *table,
                     struct tfs_write_options options, struct tfs_write **out,
                     struct tfs_error *error)
{
    if (table->schema == NULL)
        return tfs_fail(error, EINVAL, "the table has no schema yet: write one to schema.sql");
    TFS_TRY(tfs_filter_check(options.filter, table->schema, error));
    TFS_TRY(tfs_filter_check(options.lines, table->schema, error));
    TFS_TRY(explain(NULL, learn_version(client, table, options.patient, error), error));
    struct tfs_write *write = calloc(1, sizeof *write);
    if (write == NULL)
        return tfs_no_memory(error);
    write->first_id = tfs_client_next_batch(client);
    write->options = options;
    int code = open_write(write, client, table, error);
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
    free(write);
}

int tfs_write_prepare(const struct tfs_write *write, struct tfs_batch *piece,
                      struct tfs_error *error)
{
    const struct tfs_schema *schema = write->shares.table->schema;
    TFS_TRY(tfs_piece_fill_keys(schema, write->options.lines, piece, error));
    TFS_TRY(tfs_piece_prepare(schema, write->first_id, piece, error));
    TFS_TRY(tfs_piece_match(write->options.lines, piece, error));
    return replaces_matches(write) ? tfs_piece_match(write->options.filter, piece, error) : 0;
}

int tfs_write_add(struct tfs_write *write, struct tfs_batch *piece, struct tfs_error *error)
{
    if (piece->rows == 0) {
        tfs_batch_destroy(piece);
        return 0;
    }
    if (write->pile.lines == 0)
        write->operation = piece->operations[0];
    if (write->operation != piece->operations[0] ||
        memcmp(piece->operations, piece->operations + 1, piece->rows - 1) != 0)
        write->operation = TFS_MIXED;
    write->checked = false;
    return explain(write, tfs_pile_add(&write->pile, piece, error), error);
}

static bool is_empty(const struct tfs_write *write)
{
    return write->pile.lines == 0 && !write->shares.party.request.command.replace;
}

int tfs_write_check(struct tfs_write *write, struct tfs_error *error)
{
    if (write->shares.bulk || is_empty(write) || write->checked ||
        (replaces_matches(write) && write->options.ignore) || write->checks++ >= MAX_CHECKS)
        return 0;
    TFS_TRY(explain(write, tfs_shares_check(&write->shares, write->pile.small, error), error));
    write->checked = true;
    return 0;
}

static int commit(struct tfs_write *write, uint64_t *version, struct tfs_error *error)
{
    struct tfs_shares *shares = &write->shares;
    if (replaces_matches(write))
        return tfs_matching_commit(&write->pile, write->options.filter, version, error);
    if (is_empty(write))
        return 0;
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
    return explain(write, commit(write, version, error), error);
}

uint64_t tfs_write_skipped(const struct tfs_write *write)
{
    uint64_t skipped = 0;
    for (size_t i = 0; i < write->shares.party.shares.count; i++)
        skipped += write->shares.party.shares.items[i]->skipped;
    return skipped;
}
