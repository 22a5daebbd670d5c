#include "cluster/client/doubts.h"

#include "base/chore.h"
#include "cluster/client/catalog.h"
#include "cluster/client/write.h"
#include "meta/spans.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

#define PATIENCE_US (3 * TFS_SECOND_US)
#define PAUSE_US (250 * TFS_MILLISECOND_US)
#define MAX_DOUBT_BYTES (4 * TFS_MIB)

struct doubt {
    uint64_t table_id;
    uint64_t number; /* by which messages know the batch */
    /* Of a first batch, which has no party, and whose number is its version. */
    uint64_t successor_id, first_version, tablet_id;
    struct tfs_party party;
    struct doubt *prev, *next;
    struct tfs_share shares[];
};

struct tfs_doubts {
    struct tfs_client *client;
    struct tfs_monitor listening; /* guards the next two, and is held while they are used */
    tfs_outcome_listener *listener;
    void *context;
    struct tfs_monitor monitor; /* guards the rest */
    struct tfs_chore inquirer;
    struct doubt *queue;
    size_t bytes;
};

int tfs_doubts_create(struct tfs_client *client, struct tfs_doubts **out, struct tfs_error *error)
{
    struct tfs_doubts *doubts = calloc(1, sizeof *doubts);
    if (doubts == NULL)
        return tfs_no_memory(error);
    doubts->client = client;
    tfs_monitor_init(&doubts->listening, client->runtime->env);
    tfs_monitor_init(&doubts->monitor, client->runtime->env);
    tfs_chore_init(&doubts->inquirer, client->runtime->env, "doubts", doubts);
    *out = doubts;
    return 0;
}

static size_t doubt_bytes(size_t shares)
{
    return sizeof(struct doubt) + shares * sizeof(struct tfs_share);
}

static void destroy_doubt(struct doubt *doubt)
{
    if (doubt != NULL)
        free(doubt->party.shares.items);
    free(doubt);
}

void tfs_doubts_destroy(struct tfs_doubts *doubts)
{
    if (doubts == NULL)
        return;
    tfs_chore_stop(&doubts->inquirer);
    for (struct doubt *doubt = doubts->queue, *next; doubt != NULL; doubt = next) {
        next = doubt->next;
        destroy_doubt(doubt);
    }
    free(doubts);
}

void tfs_client_listen(struct tfs_client *client, tfs_outcome_listener *listener, void *context)
{
    tfs_lock(&client->doubts->listening);
    client->doubts->listener = listener;
    client->doubts->context = context;
    tfs_unlock(&client->doubts->listening);
}

/* Once the successor has been dropped, it cannot take the table's place. */
static struct tfs_commit ask_catalog(struct tfs_client *client, const struct doubt *doubt,
                                     struct tfs_error *error)
{
    struct tfs_table doomed = {
        .id = doubt->successor_id, .name = "", .bar_count = TFS_ANY_BAR_COUNT};
    struct tfs_master_command drop = {TFS_MASTER_DROP, .expected = doubt->first_version,
                                      .table = &doomed};
    struct tfs_commit commit = {.result = TFS_COMMIT_UNKNOWN, .version = doubt->number};
    int64_t deadline_us = tfs_monotonic_us(client->runtime) + PATIENCE_US;
    const struct tfs_table *table = NULL;
    int code = tfs_masters_change(client->router, &drop, deadline_us, NULL, error);
    if ((code != 0 && code != ENOENT) ||
        tfs_mirror_fetch(client->mirror, deadline_us, error) != 0 ||
        tfs_client_get(client, doubt->table_id, &table, error) != 0)
        return commit;
    /* Rivals whose clocks are behind choose the same first version, but never the same tablet. */
    if (tfs_table_has_tablet(table, doubt->tablet_id))
        commit.result = TFS_COMMIT_DONE;
    else if (code == 0 || table->first_version < doubt->first_version)
        commit.result = TFS_COMMIT_REFUSED;
    else
        tfs_error_set(error, ENOENT, "the table has been given another schema");
    tfs_table_release(table);
    return commit;
}

static struct tfs_commit ask_decider(struct doubt *doubt, struct tfs_error *error)
{
    struct tfs_commit commit = tfs_commit_inquire(doubt->party.shares.count);
    tfs_party_run(&doubt->party, &commit, error);
    return commit;
}

/* False while the answer is still to come. */
static bool inquire(struct tfs_doubts *doubts, struct doubt *doubt)
{
    struct tfs_error error;
    struct tfs_commit commit = doubt->successor_id != 0 ? ask_catalog(doubts->client, doubt, &error)
                                                        : ask_decider(doubt, &error);
    uint64_t batch = doubt->number;
    if (commit.result == TFS_COMMIT_DONE)
        tfs_error_set(&error, 0,
                      "batch %" PRIu64 ", which timed out, was committed as version %" PRIu64,
                      batch, commit.version);
    else if (commit.result == TFS_COMMIT_REFUSED)
        tfs_error_set(&error, 0,
                      "batch %" PRIu64 ", which timed out, was aborted; nothing was written",
                      batch);
    else if (error.code == ENOENT || error.code == TFS_FORGOTTEN)
        tfs_error_prefix(&error, "how batch %" PRIu64 " ended can no longer be learnt", batch);
    else
        return false;
    tfs_lock(&doubts->listening);
    if (doubts->listener != NULL)
        doubts->listener(doubts->context, doubt->table_id, error.message);
    tfs_unlock(&doubts->listening);
    return true;
}

static void inquire_of_first(void *context)
{
    struct tfs_doubts *doubts = context;
    tfs_lock(&doubts->monitor);
    struct doubt *doubt = doubts->queue;
    tfs_unlock(&doubts->monitor);
    if (doubt == NULL)
        return;
    bool known = inquire(doubts, doubt);
    tfs_lock(&doubts->monitor);
    DL_DELETE(doubts->queue, doubt);
    if (known)
        doubts->bytes -= doubt_bytes(doubt->party.shares.count);
    else
        DL_APPEND(doubts->queue, doubt);
    tfs_unlock(&doubts->monitor);
    if (known) {
        destroy_doubt(doubt);
        tfs_chore_poke(&doubts->inquirer);
    }
}

/* NULL if memory runs out. */
static struct doubt *copy_party(uint64_t table_id, const struct tfs_party *party)
{
    struct tfs_error error;
    struct doubt *doubt = calloc(1, doubt_bytes(party->shares.count));
    if (doubt == NULL || TFS_RESERVE(&doubt->party.shares, party->shares.count, &error) != 0) {
        destroy_doubt(doubt);
        return NULL;
    }
    doubt->table_id = table_id;
    doubt->number = party->request.command.batch_id.time_us;
    doubt->party.client = party->client;
    doubt->party.request.command.batch_id = party->request.command.batch_id;
    doubt->party.patience_us = PATIENCE_US;
    for (size_t i = 0; i < party->shares.count; i++) {
        doubt->shares[i].tablet_id = party->shares.items[i]->tablet_id;
        doubt->shares[i].since = party->shares.items[i]->since;
        doubt->party.shares.items[doubt->party.shares.count++] = &doubt->shares[i];
    }
    return doubt;
}

/* Takes the doubt, which may be NULL. */
static void take_up(struct tfs_doubts *doubts, struct doubt *doubt, uint64_t number,
                    struct tfs_error *error)
{
    struct tfs_error no_thread;
    size_t bytes = doubt == NULL ? 0 : doubt_bytes(doubt->party.shares.count);
    tfs_lock(&doubts->monitor);
    bool taken = doubt != NULL && doubts->bytes + bytes <= MAX_DOUBT_BYTES &&
                 (doubts->inquirer.thread != NULL ||
                  tfs_chore_start(&doubts->inquirer, PAUSE_US, inquire_of_first, &no_thread) == 0);
    if (taken) {
        DL_APPEND(doubts->queue, doubt);
        doubts->bytes += bytes;
    }
    tfs_unlock(&doubts->monitor);
    if (!taken)
        destroy_doubt(doubt);
    struct tfs_error cause = *error;
    tfs_error_set(error, ETIMEDOUT, "%s; batch %" PRIu64 " may or may not be written%s",
                  cause.message, number, taken ? ", and errors will say which" : "");
}

void tfs_doubts_add(struct tfs_doubts *doubts, uint64_t table_id, const struct tfs_party *party,
                    struct tfs_error *error)
{
    take_up(doubts, copy_party(table_id, party), party->request.command.batch_id.time_us, error);
}

void tfs_doubts_add_first(struct tfs_doubts *doubts, const struct tfs_table *successor,
                          uint64_t version, struct tfs_error *error)
{
    struct doubt *doubt = calloc(1, sizeof *doubt);
    if (doubt != NULL)
        *doubt = (struct doubt){.table_id = tfs_table_destiny(successor),
                                .number = version,
                                .successor_id = successor->id,
                                .first_version = successor->first_version,
                                .tablet_id = successor->tablet_ids[0]};
    take_up(doubts, doubt, version, error);
}
