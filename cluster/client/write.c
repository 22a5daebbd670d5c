/* A batch stays in memory while it is small. Past that, it goes through the sorter and is staged.
 */
#include "cluster/client/write.h"

#include "cluster/client/prepare.h"
#include "cluster/client/shares.h"

#include <stdlib.h>

/* As measured by tfs_batch_row_bytes. */
#define MAX_SMALL_BYTES (2 * TFS_MIB)
/* Each check looks at the whole batch, so a writer that sends a line at a time gets only so many.
 */
enum {
    MAX_CHECKS = 128
};

struct tfs_write {
    struct tfs_shares shares;
    enum tfs_operation operation;
    uint64_t lines;
    struct tfs_batch
        *small; /* every row so far; NULL if there is none, or once there is a sorter */
    size_t small_bytes;
    size_t checks;
    bool checked; /* the tablets have `small` as it is now */
    struct tfs_sorter *sorter;
};

static struct tfs_batch_id next_batch_id(struct tfs_client *client, uint64_t table_version)
{
    /* The table's version keeps `_row` in order even if the clock has been set back. */
    int64_t now_us = tfs_wall_us(client->node->runtime);
    uint64_t earliest = (uint64_t)TFS_MAX(now_us, (int64_t)table_version + 1);
    uint64_t last = atomic_load(&client->last_batch_us);
    uint64_t time_us;
    do
        time_us = TFS_MAX(earliest, last + 1);
    while (!atomic_compare_exchange_weak(&client->last_batch_us, &last, time_us));
    return (struct tfs_batch_id){time_us, client->nonce};
}

int tfs_client_begin(struct tfs_client *client, const struct tfs_table *table,
                     struct tfs_write_options options, struct tfs_write **out,
                     struct tfs_error *error)
{
    if (table->schema == NULL)
        return tfs_fail(error, EINVAL, "the table has no schema yet: write one to schema.sql");
    struct tfs_table_stat stat;
    TFS_TRY(tfs_client_stat(client, table, &stat, error));
    struct tfs_write *write = calloc(1, sizeof *write);
    if (write == NULL)
        return tfs_no_memory(error);
    write->shares.client = client;
    write->shares.table = tfs_table_retain(table);
    write->shares.command = (struct tfs_command){
        .batch_id = next_batch_id(client, stat.version),
        .schema_version = table->schema->version,
        .replace = options.replace,
        .ignore = options.ignore,
        .expected_version = options.expected_version,
    };
    *out = write;
    return 0;
}

void tfs_write_destroy(struct tfs_write *write)
{
    if (write == NULL)
        return;
    tfs_sorter_destroy(write->sorter);
    tfs_shares_destroy(&write->shares);
    tfs_batch_destroy(write->small);
    tfs_table_release(write->shares.table);
    free(write);
}

int tfs_write_prepare(const struct tfs_write *write, struct tfs_batch *piece,
                      struct tfs_error *error)
{
    return tfs_piece_prepare(write->shares.table->schema, write->shares.command.batch_id, piece,
                             error);
}

static int become_bulk(struct tfs_write *write, struct tfs_error *error)
{
    TFS_TRY(tfs_shares_become_bulk(&write->shares, error));
    TFS_TRY(tfs_sorter_create(tfs_client_runtime(write->shares.client), write->shares.table->schema,
                              tfs_shares_stage, &write->shares, &write->sorter, error));
    struct tfs_batch *rows = write->small;
    write->small = NULL;
    return rows == NULL ? 0 : tfs_sorter_add(write->sorter, rows, error);
}

static int append_small(struct tfs_write *write, const struct tfs_batch *piece,
                        struct tfs_error *error)
{
    struct tfs_batch *rows = write->small;
    size_t start = rows->rows;
    if (start + piece->rows > rows->capacity) {
        struct tfs_batch *larger = NULL;
        TFS_TRY(tfs_batch_create_like(rows, 2 * start + piece->rows,
                                      TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS, &larger,
                                      error));
        tfs_batch_append(larger, rows, 0, start);
        larger->arena = rows->arena;
        rows->arena = (struct tfs_arena){0};
        tfs_batch_destroy(rows);
        write->small = rows = larger;
    }
    tfs_batch_append(rows, piece, 0, piece->rows);
    return tfs_batch_own_bytes(rows, start, error);
}

static void count_lines(struct tfs_write *write, const struct tfs_batch *piece)
{
    if (write->lines == 0)
        write->operation = piece->operations[0];
    if (write->operation != piece->operations[0] ||
        memcmp(piece->operations, piece->operations + 1, piece->rows - 1) != 0)
        write->operation = TFS_MIXED;
    write->lines += piece->rows;
    write->checked = false;
    if (write->sorter == NULL)
        write->small_bytes += tfs_batch_row_bytes(piece, 0, piece->rows);
}

int tfs_write_add(struct tfs_write *write, struct tfs_batch *piece, struct tfs_error *error)
{
    int code = 0;
    if (piece->rows > 0) {
        count_lines(write, piece);
        if (write->sorter == NULL && write->small_bytes > MAX_SMALL_BYTES)
            code = become_bulk(write, error);
        if (code == 0 && write->sorter != NULL)
            return tfs_sorter_add(write->sorter, piece, error);
        if (code == 0 && write->small == NULL) {
            write->small = piece;
            return 0;
        }
        if (code == 0)
            code = append_small(write, piece, error);
    }
    tfs_batch_destroy(piece);
    return code;
}

static int check_small(struct tfs_write *write, struct tfs_error *error)
{
    if (!write->checked)
        TFS_TRY(tfs_shares_check(&write->shares, write->small, error));
    write->checked = true;
    return 0;
}

int tfs_write_check(struct tfs_write *write, struct tfs_error *error)
{
    if (write->sorter != NULL || (write->lines == 0 && !write->shares.command.replace) ||
        write->checked || write->checks++ >= MAX_CHECKS)
        return 0;
    return check_small(write, error);
}

int tfs_write_commit(struct tfs_write *write, uint64_t *version, struct tfs_error *error)
{
    *version = 0;
    if (write->lines == 0 && !write->shares.command.replace)
        return 0;
    if (write->sorter != NULL)
        TFS_TRY(tfs_sorter_finish(write->sorter, error));
    else
        TFS_TRY(check_small(write, error));
    return tfs_shares_commit(&write->shares, write->operation, write->lines, version, error);
}

uint64_t tfs_write_skipped(const struct tfs_write *write)
{
    const struct tfs_shares *shares = &write->shares;
    uint64_t skipped = 0;
    for (size_t i = 0; shares->items != NULL && i < shares->table->tablet_count; i++) {
        if (shares->items[i].proposal != NULL)
            skipped += tfs_proposal_skipped(shares->items[i].proposal);
    }
    return skipped;
}
