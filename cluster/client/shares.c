#include "cluster/client/shares.h"

#include "cluster/client/division.h"
#include "cluster/client/doubts.h"
#include "column/batch_codec.h"
#include "column/prune.h"

#include <stdlib.h>

/* Each new start takes its keys firmly, so only lost leaders and leases can bring another. */
enum {
    MAX_STARTS = 32
};

int tfs_shares_init(struct tfs_shares *shares, struct tfs_client *client,
                    const struct tfs_table *table, const struct tfs_write_request *request,
                    struct tfs_error *error)
{
    *shares = (struct tfs_shares){.table = tfs_table_retain(table),
                                  .party = {.client = client, .request = *request},
                                  .items = calloc(table->tablet_count, sizeof *shares->items),
                                  .staging.party = &shares->party};
    tfs_monitor_init(&shares->staging.monitor, client->runtime->env);
    if (shares->items == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < table->tablet_count; i++)
        shares->items[i].tablet_id = table->tablet_ids[i];
    return TFS_RESERVE(&shares->party.shares, table->tablet_count, error);
}

static void choose(struct tfs_shares *shares, bool all)
{
    struct tfs_party *party = &shares->party;
    party->shares.count = 0;
    for (size_t i = 0; i < shares->table->tablet_count; i++) {
        struct tfs_share *share = &shares->items[i];
        if (all || share->rows.size > 0 || share->pieces > 0 ||
            (shares->needed != NULL && shares->needed[i]))
            party->shares.items[party->shares.count++] = share;
    }
}

static int keep(struct tfs_shares *shares, struct tfs_error *error)
{
    return tfs_keeper_keep(shares->party.client->keeper, &shares->lease, &shares->party,
                           shares->bulk, error);
}

void tfs_shares_destroy(struct tfs_shares *shares)
{
    struct tfs_error unheard;
    tfs_staging_cancel(&shares->staging);
    if (shares->bulk)
        choose(shares, false);
    if (!shares->ended && (shares->claimed || shares->bulk))
        tfs_party_tell(&shares->party, TFS_STEP_END, &unheard);
    tfs_keeper_drop(shares->party.client->keeper, &shares->lease);
    for (size_t i = 0; shares->items != NULL && i < shares->table->tablet_count; i++)
        tfs_buffer_destroy(&shares->items[i].rows);
    free(shares->items);
    free(shares->needed);
    free(shares->party.shares.items);
    tfs_table_release(shares->table);
}

int tfs_shares_need(struct tfs_shares *shares, struct tfs_filter filter, struct tfs_error *error)
{
    if (shares->needed == NULL)
        shares->needed = calloc(shares->table->tablet_count, sizeof *shares->needed);
    if (shares->needed == NULL)
        return tfs_no_memory(error);
    return tfs_prune_partitions(filter, shares->table->schema, shares->needed, error);
}

static int fill_share(struct tfs_share *share, const struct tfs_batch *rows,
                      const struct tfs_row_ref *refs, size_t count, struct tfs_error *error)
{
    share->rows.size = 0;
    if (count == 0)
        return 0;
    struct tfs_batch *part = NULL;
    if (count < rows->rows) {
        TFS_TRY(
            tfs_batch_create_like(rows, count, TFS_WITH_OPERATIONS | TFS_WITH_LINES, &part, error));
        tfs_batch_gather(part, &rows, refs, count);
    }
    tfs_batch_encode(&share->rows, part != NULL ? part : rows);
    tfs_batch_destroy(part);
    return tfs_buffer_check(&share->rows, error);
}

int tfs_shares_fill(struct tfs_shares *shares, const struct tfs_batch *rows,
                    struct tfs_error *error)
{
    const struct tfs_table *table = shares->table;
    size_t count = rows == NULL ? 0 : rows->rows;
    if (table->tablet_count == 1)
        return fill_share(shares->items, rows, NULL, count, error);
    struct tfs_division division = {0};
    int code = tfs_divide(table, &rows, NULL, count, &division, error);
    for (size_t i = 0; code == 0 && i < table->tablet_count; i++)
        code = fill_share(&shares->items[i], rows, division.refs + division.starts[i],
                          division.starts[i + 1] - division.starts[i], error);
    tfs_arena_destroy(&division.arena);
    return code;
}

int tfs_shares_release(struct tfs_shares *shares, struct tfs_error *error)
{
    if (shares->claimed)
        TFS_TRY(tfs_party_tell(&shares->party, TFS_STEP_RELEASE, error));
    shares->claimed = shares->reserved = false;
    return 0;
}

static int claim(struct tfs_shares *shares, struct tfs_party *party, enum tfs_write_step step,
                 struct tfs_error *error)
{
    shares->reserved = false;
    shares->claimed = true;
    TFS_TRY(keep(shares, error));
    TFS_TRY(tfs_party_claim(party, step, error));
    shares->reserved = true;
    return 0;
}

int tfs_shares_check(struct tfs_shares *shares, const struct tfs_batch *rows,
                     struct tfs_error *error)
{
    TFS_TRY(tfs_shares_fill(shares, rows, error));
    /* A leader gives up a batch's keys before it waits for others. */
    if (shares->table->tablet_count > 1)
        TFS_TRY(tfs_shares_release(shares, error));
    choose(shares, false);
    return claim(shares, &shares->party, TFS_STEP_CHECK, error);
}

int tfs_shares_hold(struct tfs_shares *shares, uint64_t *version, struct tfs_error *error)
{
    TFS_TRY(tfs_shares_release(shares, error));
    choose(shares, false);
    shares->party.request.whole = true;
    shares->party.request.condition = TFS_CONDITION_NONE;
    struct tfs_party party = shares->party;
    party.without_rows = true;
    TFS_TRY(claim(shares, &party, TFS_STEP_LOCK, error));
    *version = 0;
    for (size_t i = 0; i < party.shares.count; i++)
        *version = TFS_MAX(*version, party.shares.items[i]->answer.version);
    return 0;
}

int tfs_shares_become_bulk(struct tfs_shares *shares, struct tfs_error *error)
{
    if (shares->bulk)
        return 0;
    if (!shares->party.request.whole)
        TFS_TRY(tfs_shares_release(shares, error));
    TFS_TRY(tfs_shares_fill(shares, NULL, error));
    shares->bulk = true;
    choose(shares, true);
    return keep(shares, error);
}

static int stage_share(struct tfs_shares *shares, size_t partition,
                       const struct tfs_sorted_group *group, struct tfs_error *error)
{
    struct tfs_rowset_image image = {0};
    enum tfs_operation operation;
    int code = tfs_group_encode(shares->table->schema, group, shares->party.request.command.ignore,
                                &image, &operation, error);
    if (code == 0)
        code = tfs_staging_send(&shares->staging, &shares->items[partition], &image, group->number,
                                operation, error);
    tfs_rowset_image_destroy(&image);
    return code;
}

/* The batch is sorted as a whole, so its memory does not grow with the number of tablets. Under a
 * hash each then gets small rowsets that do not overlap, which compaction joins. */
int tfs_shares_stage(struct tfs_shares *shares, const struct tfs_sorted_group *group,
                     struct tfs_error *error)
{
    const struct tfs_table *table = shares->table;
    if (table->tablet_count == 1)
        return stage_share(shares, 0, group, error);
    struct tfs_division division = {0};
    int code = tfs_divide(table, group->batches, group->refs, group->rows, &division, error);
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

void tfs_shares_start_over(struct tfs_shares *shares)
{
    shares->party.request.command.batch_id = tfs_client_next_batch(shares->party.client);
    shares->claimed = shares->reserved = shares->ended = false;
}

int tfs_shares_commit(struct tfs_shares *shares, enum tfs_operation operation, uint64_t lines,
                      uint64_t *version, struct tfs_error *error)
{
    struct tfs_party *party = &shares->party;
    struct tfs_client *client = party->client;
    TFS_TRY(tfs_staging_finish(&shares->staging, error));
    choose(shares, false);
    party->request.command.operation = operation;
    party->request.command.lines = lines;
    struct tfs_commit commit;
    for (int start = 1;; start++) {
        TFS_TRY(keep(shares, error));
        commit = tfs_commit_begin(party->shares.count, shares->bulk, shares->reserved);
        tfs_party_run(party, &commit, error);
        shares->ended = true;
        if (commit.result != TFS_COMMIT_AGAIN)
            break;
        if (start == MAX_STARTS)
            return tfs_fail(error, ETIMEDOUT, "the tablets' leaders keep losing the batch's keys");
        tfs_shares_start_over(shares);
    }
    tfs_keeper_drop(client->keeper, &shares->lease);
    if (commit.result == TFS_COMMIT_DONE) {
        *version = commit.version;
        tfs_client_saw(client, commit.version);
        return 0;
    }
    /* When the one node's disk has failed, only its next start can tell. */
    shares->in_doubt = commit.result == TFS_COMMIT_UNKNOWN && error->code != ENOENT &&
                       (client->node == NULL || error->code != EIO);
    if (shares->in_doubt)
        tfs_doubts_add(client->doubts, shares->table->id, party, error);
    return tfs_error_code(error);
}
