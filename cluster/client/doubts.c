#include "cluster/client/doubts.h"

#include "base/chore.h"
#include "cluster/client/write.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

#define PATIENCE_US (3 * TFS_SECOND_US)
#define PAUSE_US (250 * TFS_MILLISECOND_US)
#define MAX_DOUBT_BYTES (4 * TFS_MIB)

struct doubt {
    uint64_t table_id;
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

/* False while the answer is still to come. */
static bool inquire(struct tfs_doubts *doubts, struct doubt *doubt)
{
    struct tfs_commit commit = tfs_commit_inquire(doubt->party.shares.count);
    struct tfs_error error;
    tfs_party_run(&doubt->party, &commit, &error);
    uint64_t batch = doubt->party.request.command.batch_id.time_us;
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

void tfs_doubts_add(struct tfs_doubts *doubts, uint64_t table_id, const struct tfs_party *party,
                    struct tfs_error *error)
{
    struct tfs_error no_thread;
    struct doubt *doubt = copy_party(table_id, party);
    size_t bytes = doubt_bytes(party->shares.count);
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
                  cause.message, party->request.command.batch_id.time_us,
                  taken ? ", and errors will say which" : "");
}
