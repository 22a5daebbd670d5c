#include "cluster/client/shares.h"

#include "cluster/client/division.h"
#include "cluster/client/doubts.h"
#include "cluster/client/remap.h"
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

                                  .stager.party = &shares->party};
    tfs_monitor_init(&shares->stager.monitor, client->runtime->env);
    tfs_monitor_init(&shares->mapping, client->runtime->env);
    const struct tfs_table *map = NULL;
    TFS_TRY(tfs_client_map(client, table, &map, error));
    return tfs_shares_adopt(shares, map, error);
}

void tfs_shares_choose(struct tfs_shares *shares, bool all)
{
    struct tfs_party *party = &shares->party;
    party->shares.count = 0;
    for (size_t i = 0; i < shares->map->tablet_count; i++) {
        struct tfs_share *share = shares->items[i];
        if (all || share->rows.size > 0 || share->open ||
            (shares->needed != NULL && shares->needed[shares->map->spans[i].partition]))
            party->shares.items[party->shares.count++] = share;
    }
}

int tfs_shares_keep(struct tfs_shares *shares, struct tfs_error *error)
{
    return tfs_keeper_keep(shares->party.client->keeper, &shares->lease, &shares->party,
                           shares->bulk, error);
}

void tfs_shares_destroy(struct tfs_shares *shares)
{
    struct tfs_error unheard;
    tfs_stager_cancel(&shares->stager);
    if (shares->bulk)
        tfs_shares_choose(shares, false);
    if (!shares->ended && (shares->claimed || shares->bulk))
        tfs_party_tell(&shares->party, TFS_STEP_END, &unheard);
    tfs_keeper_drop(shares->party.client->keeper, &shares->lease);
    for (size_t i = 0; shares->items != NULL && i < shares->map->tablet_count; i++) {
        tfs_buffer_destroy(&shares->items[i]->rows);
        tfs_table_release(shares->items[i]->cut_by);
        free(shares->items[i]);
    }
    free(shares->items);
    free(shares->needed);
    free(shares->party.shares.items);
    tfs_table_release(shares->map);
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

int tfs_share_fill(struct tfs_share *share, const struct tfs_batch *rows,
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
    const struct tfs_table *table = shares->map;
    size_t count = rows == NULL ? 0 : rows->rows;
    if (table->tablet_count == 1)
        return tfs_share_fill(shares->items[0], rows, NULL, count, error);
    struct tfs_division division = {0};
    int code = tfs_divide(table, &rows, NULL, count, &division, error);
    for (size_t i = 0; code == 0 && i < table->tablet_count; i++)
        code = tfs_share_fill(shares->items[i], rows, division.refs + division.starts[i],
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

static int claim_once(struct tfs_shares *shares, enum tfs_write_step step, struct tfs_error *error)
{
    tfs_shares_choose(shares, false);
    struct tfs_party party = shares->party;
    party.without_rows = step == TFS_STEP_LOCK;
    shares->reserved = false;
    shares->claimed = true;
    TFS_TRY(tfs_shares_keep(shares, error));
    TFS_TRY(tfs_party_claim(&party, step, error));
    shares->reserved = true;
    return 0;
}

/* A check, or a lock of whole tablets. */
static int claim(struct tfs_shares *shares, enum tfs_write_step step, struct tfs_error *error)
{
    int code;
    while ((code = claim_once(shares, step, error)) == TFS_SPLIT)
        TFS_TRY(tfs_shares_remap(shares, error));
    return code;
}

int tfs_shares_check(struct tfs_shares *shares, const struct tfs_batch *rows,
                     struct tfs_error *error)
{
    shares->lease.passed = false;
    TFS_TRY(tfs_shares_fill(shares, rows, error));
    /* A leader gives up a batch's keys before it waits for others. */
    if (shares->map->tablet_count > 1)
        TFS_TRY(tfs_shares_release(shares, error));
    TFS_TRY(claim(shares, TFS_STEP_CHECK, error));
    shares->lease.passed = true;
    return 0;
}

int tfs_shares_hold(struct tfs_shares *shares, uint64_t *version, struct tfs_error *error)
{
    TFS_TRY(tfs_shares_release(shares, error));
    shares->party.request.whole = true;
    shares->party.request.condition = TFS_CONDITION_NONE;
    if (shares->bulk)
        TFS_TRY(tfs_shares_open_needed(shares, error));
    TFS_TRY(claim(shares, TFS_STEP_LOCK, error));
    *version = 0;
    for (size_t i = 0; i < shares->party.shares.count; i++)
        *version = TFS_MAX(*version, shares->party.shares.items[i]->answer.version);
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
    tfs_shares_choose(shares, true);
    return tfs_shares_keep(shares, error);
}

void tfs_shares_start_over(struct tfs_shares *shares)
{
    shares->party.request.command.batch_id = tfs_client_next_batch(shares->party.client);
    shares->claimed = shares->reserved = shares->ended = false;
}

/* An heir comes after its parent, which may have been named as the decider. */
static void put_last(struct tfs_party *party, struct tfs_share *decider)
{
    size_t kept = 0;
    for (size_t i = 0; i < party->shares.count; i++) {
        if (party->shares.items[i] != decider)
            party->shares.items[kept++] = party->shares.items[i];
    }
    party->shares.items[kept] = decider;
}

static int run_commit(struct tfs_shares *shares, struct tfs_commit *commit, struct tfs_error *error)
{
    struct tfs_party *party = &shares->party;
    for (struct tfs_share *decider = NULL;;) {
        if (shares->bulk)
            TFS_TRY(tfs_shares_bequeath(shares, error));
        tfs_shares_choose(shares, false);
        TFS_TRY(tfs_shares_keep(shares, error));
        if (decider != NULL)
            put_last(party, decider);
        *commit = decider != NULL
                      ? tfs_commit_resume(party->shares.count)
                      : tfs_commit_begin(party->shares.count, shares->bulk, shares->reserved);
        tfs_party_run(party, commit, error);
        if (commit->result != TFS_COMMIT_SPLIT)
            return 0;
        if (commit->step == TFS_STEP_LOG && party->shares.count > 1)
            decider = party->shares.items[party->shares.count - 1];
        shares->claimed = true;
        TFS_TRY(tfs_shares_remap(shares, error));
    }
}

int tfs_shares_commit(struct tfs_shares *shares, enum tfs_operation operation, uint64_t lines,
                      uint64_t *version, struct tfs_error *error)
{
    struct tfs_party *party = &shares->party;
    struct tfs_client *client = party->client;
    TFS_TRY(tfs_stager_finish(&shares->stager, error));
    party->request.command.operation = operation;
    party->request.command.lines = lines;
    struct tfs_commit commit;
    for (int start = 1;;) {
        TFS_TRY(run_commit(shares, &commit, error));
        shares->ended = true;
        if (commit.result == TFS_COMMIT_REFUSED && error->code == TFS_SPLIT) {
            if (shares->bulk)
                return tfs_fail(error, ECANCELED,
                                "a tablet lost its leader and split while the batch was committed; "
                                "write it again");
            tfs_shares_start_over(shares);
            TFS_TRY(tfs_shares_remap(shares, error));
            continue;
        }
        if (commit.result != TFS_COMMIT_AGAIN)
            break;
        if (start++ == MAX_STARTS)
            return tfs_fail(error, ETIMEDOUT, "the tablets' leaders keep losing the batch's keys");
        tfs_shares_start_over(shares);
    }
    tfs_keeper_drop(client->keeper, &shares->lease);
    if (commit.result == TFS_COMMIT_DONE) {
        *version = commit.version;
        tfs_client_saw(client, commit.version);
        return 0;
    }
    /* A successor whose batch fails is dropped. */
    shares->unsettled =
        commit.result == TFS_COMMIT_UNKNOWN && !tfs_table_is_successor(shares->table);
    /* When the one node's disk has failed, only its next start can tell. */
    shares->in_doubt =
        shares->unsettled && error->code != ENOENT && (client->node == NULL || error->code != EIO);
    if (shares->in_doubt)
        tfs_doubts_add(client->doubts, shares->table->id, party, error);
    return tfs_error_code(error);
}
