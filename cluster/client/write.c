/* A batch stays in memory while it is small. Past that, it goes through the sorter and is staged.
 */
#include "cluster/client/write.h"

#include "cluster/client/prepare.h"
#include "cluster/client/route.h"
#include "cluster/replica/proposal.h"

#include <stdlib.h>

/* As measured by tfs_batch_row_bytes. */
#define MAX_SMALL_BYTES (2 * TFS_MIB)
/* Each check looks at the whole batch, so a writer that sends a line at a time gets only so many.
 */
enum {
    MAX_CHECKS = 128
};

struct tfs_write {
    struct tfs_runtime *runtime;
    const struct tfs_table *table;
    struct tfs_batch_id id;
    bool replace;
    struct tfs_proposal *proposal;
    enum tfs_operation operation;
    uint64_t lines;
    struct tfs_batch
        *small; /* every row so far; NULL if there is none, or once there is a sorter */
    size_t small_bytes;
    size_t checks;
    bool checked; /* the proposal has `small` as it is now */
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
    struct tfs_replica *replica = NULL;
    TFS_TRY(tfs_client_route(client, table, &replica, error));
    struct tfs_tablet_stat stat = tfs_tablet_stat(replica->tablet);
    struct tfs_command command = {
        .batch_id = next_batch_id(client, stat.version),
        .epoch = stat.epoch,
        .schema_version = table->schema->version,
        .replace = options.replace,
        .expected_version = options.expected_version,
    };
    struct tfs_write *write = calloc(1, sizeof *write);
    int code = write == NULL ? tfs_no_memory(error)
                             : tfs_proposal_create(replica, &command, &write->proposal, error);
    tfs_replica_release(replica);
    if (code != 0) {
        free(write);
        return code;
    }
    write->runtime = client->node->runtime;
    write->table = tfs_table_retain(table);
    write->id = command.batch_id;
    write->replace = options.replace;
    *out = write;
    return 0;
}

void tfs_write_destroy(struct tfs_write *write)
{
    if (write == NULL)
        return;
    tfs_sorter_destroy(write->sorter);
    tfs_proposal_destroy(write->proposal);
    tfs_batch_destroy(write->small);
    tfs_table_release(write->table);
    free(write);
}

int tfs_write_prepare(const struct tfs_write *write, struct tfs_batch *piece,
                      struct tfs_error *error)
{
    return tfs_piece_prepare(write->table->schema, write->id, piece, error);
}

static int stage_group(void *context, const struct tfs_sorted_group *group, struct tfs_error *error)
{
    const struct tfs_write *write = context;
    struct tfs_rowset_image image = {0};
    enum tfs_operation operation;
    int code = tfs_group_encode(write->table->schema, group, &image, &operation, error);
    if (code == 0)
        code = tfs_proposal_stage(write->proposal, &image, group->number, operation, error);
    tfs_rowset_image_destroy(&image);
    return code;
}

static int become_bulk(struct tfs_write *write, struct tfs_error *error)
{
    tfs_proposal_withdraw(write->proposal);
    TFS_TRY(tfs_sorter_create(write->runtime, write->table->schema, stage_group, write,
                              &write->sorter, error));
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
        TFS_TRY(tfs_proposal_check(write->proposal, write->small, error));
    write->checked = true;
    return 0;
}

int tfs_write_check(struct tfs_write *write, struct tfs_error *error)
{
    if (write->sorter != NULL || (write->lines == 0 && !write->replace) || write->checked ||
        write->checks++ >= MAX_CHECKS)
        return 0;
    return check_small(write, error);
}

int tfs_write_commit(struct tfs_write *write, uint64_t *version, struct tfs_error *error)
{
    *version = 0;
    if (write->lines == 0 && !write->replace)
        return 0;
    if (write->sorter != NULL)
        TFS_TRY(tfs_sorter_finish(write->sorter, error));
    else
        TFS_TRY(check_small(write, error));
    return tfs_proposal_commit(write->proposal, write->operation, write->lines, version, error);
}
