#include "cluster/client/shares.h"

#include "cluster/commit/commit.h"
#include "column/partition.h"

#include <assert.h>
#include <stdlib.h>

/* Rows, put in partition order without disturbing their order within one. */
struct division {
    const struct tfs_row_ref *refs;
    size_t *starts; /* for each partition, and one more */
    struct tfs_arena arena;
};

static int divide(const struct tfs_table *table, const struct tfs_batch *const *batches,
                  const struct tfs_row_ref *refs, size_t rows, struct division *division,
                  struct tfs_error *error)
{
    size_t *starts = TFS_ARENA_NEW(&division->arena, size_t, table->tablet_count + 2);
    uint32_t *partitions = TFS_ARENA_NEW(&division->arena, uint32_t, rows);
    struct tfs_row_ref *ordered = TFS_ARENA_NEW(&division->arena, struct tfs_row_ref, rows);
    if (starts == NULL || partitions == NULL || ordered == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < rows; i++) {
        struct tfs_row_ref ref = refs != NULL ? refs[i] : (struct tfs_row_ref){0, (uint32_t)i};
        size_t partition = tfs_partition_of(table->schema, batches[ref.batch]->keys[ref.row]);
        assert(partition < table->tablet_count);
        partitions[i] = (uint32_t)partition;
        starts[partition + 2]++;
    }
    for (size_t i = 2; i < table->tablet_count + 2; i++)
        starts[i] += starts[i - 1];
    for (size_t i = 0; i < rows; i++)
        ordered[starts[partitions[i] + 1]++] =
            refs != NULL ? refs[i] : (struct tfs_row_ref){0, (uint32_t)i};
    division->refs = ordered;
    division->starts = starts;
    return 0;
}

void tfs_shares_destroy(struct tfs_shares *shares)
{
    for (size_t i = 0; shares->items != NULL && i < shares->table->tablet_count; i++) {
        tfs_proposal_destroy(shares->items[i].proposal);
        tfs_batch_destroy(shares->items[i].rows);
    }
    free(shares->items);
}

/* A replace, or a condition on the table's version, concerns every tablet. */
static bool involves_all(const struct tfs_shares *shares)
{
    return shares->command.replace || shares->command.expected_version != 0;
}

static int involve(struct tfs_shares *shares, size_t partition, struct tfs_share **out,
                   struct tfs_error *error)
{
    if (shares->items == NULL)
        shares->items = calloc(shares->table->tablet_count, sizeof *shares->items);
    if (shares->items == NULL)
        return tfs_no_memory(error);
    struct tfs_share *share = *out = &shares->items[partition];
    if (share->proposal != NULL)
        return 0;
    struct tfs_replica *replica = NULL;
    TFS_TRY(tfs_client_route(shares->client, shares->table, partition, &replica, error));
    struct tfs_command command = shares->command;
    command.epoch = tfs_tablet_stat(replica->tablet).epoch;
    int code = tfs_proposal_create(replica, &command, &share->proposal, error);
    tfs_replica_release(replica);
    return code;
}

static int check_share(struct tfs_shares *shares, size_t partition, const struct tfs_batch *rows,
                       const struct tfs_row_ref *refs, size_t count, struct tfs_error *error)
{
    struct tfs_share *share;
    TFS_TRY(involve(shares, partition, &share, error));
    if (count > 0) {
        TFS_TRY(tfs_batch_create_like(rows, count,
                                      TFS_WITH_OPERATIONS | TFS_WITH_LINES | TFS_WITH_KEYS,
                                      &share->rows, error));
        tfs_batch_gather(share->rows, &rows, refs, count);
    }
    return tfs_proposal_check(share->proposal, share->rows, error);
}

static void withdraw(struct tfs_shares *shares)
{
    for (size_t i = 0; shares->items != NULL && i < shares->table->tablet_count; i++) {
        struct tfs_share *share = &shares->items[i];
        if (share->proposal != NULL)
            tfs_proposal_withdraw(share->proposal);
        tfs_batch_destroy(share->rows);
        share->rows = NULL;
    }
}

int tfs_shares_check(struct tfs_shares *shares, const struct tfs_batch *rows,
                     struct tfs_error *error)
{
    const struct tfs_table *table = shares->table;
    if (table->tablet_count == 1) {
        struct tfs_share *share;
        TFS_TRY(involve(shares, 0, &share, error));
        return tfs_proposal_check(share->proposal, rows, error);
    }
    /* Keys are always taken from nothing and in partition order, so rivals cannot deadlock. */
    withdraw(shares);
    struct division division = {0};
    int code = divide(table, &rows, NULL, rows == NULL ? 0 : rows->rows, &division, error);
    for (size_t i = 0; code == 0 && i < table->tablet_count; i++) {
        size_t count = division.starts[i + 1] - division.starts[i];
        if (count > 0 || involves_all(shares))
            code = check_share(shares, i, rows, division.refs + division.starts[i], count, error);
    }
    tfs_arena_destroy(&division.arena);
    return code;
}

int tfs_shares_become_bulk(struct tfs_shares *shares, struct tfs_error *error)
{
    withdraw(shares);
    struct tfs_share *share;
    for (size_t i = 0; i < shares->table->tablet_count; i++)
        TFS_TRY(involve(shares, i, &share, error));
    return 0;
}

static int stage_share(const struct tfs_shares *shares, size_t partition,
                       const struct tfs_sorted_group *group, struct tfs_error *error)
{
    struct tfs_rowset_image image = {0};
    enum tfs_operation operation;
    int code = tfs_group_encode(shares->table->schema, group, shares->command.ignore, &image,
                                &operation, error);
    if (code == 0)
        code = tfs_proposal_stage(shares->items[partition].proposal, &image, group->number,
                                  operation, error);
    tfs_rowset_image_destroy(&image);
    return code;
}

/* The batch is sorted as a whole, so its memory does not grow with the number of tablets. Under a
 * hash each then gets small rowsets that do not overlap, which compaction joins. */
int tfs_shares_stage(void *context, const struct tfs_sorted_group *group, struct tfs_error *error)
{
    const struct tfs_shares *shares = context;
    const struct tfs_table *table = shares->table;
    if (table->tablet_count == 1)
        return stage_share(shares, 0, group, error);
    struct division division = {0};
    int code = divide(table, group->batches, group->refs, group->rows, &division, error);
    for (size_t i = 0; code == 0 && i < table->tablet_count; i++) {
        struct tfs_sorted_group part = *group;
        part.refs = division.refs + division.starts[i];
        part.rows = division.starts[i + 1] - division.starts[i];
        if (part.rows > 0)
            code = stage_share(shares, i, &part, error);
    }
    tfs_arena_destroy(&division.arena);
    return code;
}

int tfs_shares_commit(struct tfs_shares *shares, enum tfs_operation operation, uint64_t lines,
                      uint64_t *version, struct tfs_error *error)
{
    struct tfs_proposal **proposals =
        calloc(shares->table->tablet_count, sizeof(struct tfs_proposal *));
    if (proposals == NULL)
        return tfs_no_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < shares->table->tablet_count; i++) {
        struct tfs_proposal *proposal = shares->items[i].proposal;
        if (proposal != NULL && (involves_all(shares) || tfs_proposal_has_rows(proposal)))
            proposals[count++] = proposal;
    }
    int code = tfs_commit(tfs_client_runtime(shares->client), proposals, count, operation, lines,
                          version, error);
    free(proposals);
    return code;
}
