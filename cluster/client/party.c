#include "cluster/client/party.h"

#include "cluster/client/keeper.h"

/* For steps that only spare a leader the wait for a lease to end. */
#define COURTESY_US (500 * TFS_MILLISECOND_US)

enum {
    MANY_TABLETS = 16 /* to visit in turn */
};

struct round {
    const struct tfs_party *party;
    const struct tfs_commit *commit;
    struct tfs_buffer participants;
    struct tfs_monitor monitor; /* guards the rest */
    struct tfs_commit_news news;
    struct tfs_error *error;
};

struct tfs_batch_id tfs_client_next_batch(struct tfs_client *client)
{
    int64_t now_us = tfs_wall_us(client->runtime);
    uint64_t earliest = (uint64_t)TFS_MAX(now_us, (int64_t)client->seen_version + 1);
    uint64_t last = atomic_load(&client->last_batch_us);
    uint64_t time_us;
    do
        time_us = TFS_MAX(earliest, last + 1);
    while (!atomic_compare_exchange_weak(&client->last_batch_us, &last, time_us));
    return (struct tfs_batch_id){time_us, client->nonce};
}

void tfs_client_saw(struct tfs_client *client, uint64_t version)
{
    uint64_t seen = atomic_load(&client->seen_version);
    while (seen < version && !atomic_compare_exchange_weak(&client->seen_version, &seen, version))
        continue;
}

static uint64_t decider_of(const struct tfs_party *party)
{
    size_t count = party->shares.count;
    return party->decider != 0 || count == 1 ? party->decider
                                             : party->shares.items[count - 1]->tablet_id;
}

static void list_participants(struct round *round)
{
    const struct tfs_party *party = round->party;
    if (round->commit->step != TFS_STEP_LOG || party->decider != 0)
        return;
    if (round->commit->end == party->shares.count) {
        for (size_t i = 0; i + 1 < party->shares.count; i++)
            tfs_buffer_put_varint(&round->participants, party->shares.items[i]->tablet_id);
        return;
    }
    struct tfs_members servers = tfs_router_members(party->client->router, decider_of(party));
    for (size_t i = 0; i < servers.count; i++)
        tfs_buffer_put_varint(&round->participants, servers.ids[i]);
}

static struct tfs_write_request make_request(const struct round *round,
                                             const struct tfs_share *share)
{
    const struct tfs_commit *commit = round->commit;
    struct tfs_write_request request = round->party->request;
    struct tfs_command *command = &request.command;
    request.step = commit->step;
    request.claim = commit->claim;
    request.tablet_id = share->tablet_id;
    command->pieces = round->party->without_rows ? 0 : share->pieces;
    command->epoch = share->epoch;
    bool unstages = commit->step == TFS_STEP_END && share->open;
    command->kind = command->pieces > 0 || unstages ? TFS_COMMAND_COMMIT : TFS_COMMAND_WRITE;
    command->decider = decider_of(round->party);
    command->since = share->since;
    command->participants = tfs_buffer_slice(&round->participants);
    command->version = commit->version;
    /* What one client commits has ascending versions, whatever the servers' clocks say. */
    if (commit->step == TFS_STEP_LOG)
        command->version = TFS_MAX(commit->version, round->party->client->seen_version + 1);
    if (commit->step <= TFS_STEP_LOG && !round->party->without_rows)
        command->batch = tfs_buffer_slice(&share->rows);
    return request;
}

static bool is_courtesy(const struct tfs_commit *commit)
{
    return commit->step == TFS_STEP_FORGET || commit->step == TFS_STEP_ABANDON ||
           (commit->step == TFS_STEP_END && commit->version == 0);
}

static void note(struct round *round, int code, const struct tfs_write_answer *answer,
                 const struct tfs_error *error)
{
    struct tfs_commit_news *news = &round->news;
    /* The batch idled for so long that the tablet could not tell it from a late repeat. */
    if (code == TFS_FORGOTTEN && !answer->in_doubt && round->commit->step == TFS_STEP_LOG &&
        !round->commit->bulk) {
        code = 0;
        news->lost = true;
    }
    if (code != 0 &&
        (news->code == 0 || (code == ETIMEDOUT && round->commit->step == TFS_STEP_END))) {
        news->code = code;
        *round->error = *error;
    }
    news->lost |= code == 0 && answer->progress == TFS_PROGRESS_LOST;
    news->in_doubt |= answer->in_doubt;
    news->version = TFS_MAX(news->version, answer->version);
}

static int ask(void *context, size_t index, struct tfs_error *error)
{
    struct round *round = context;
    struct tfs_client *client = round->party->client;
    enum tfs_write_step step = round->commit->step;
    struct tfs_share *share = round->party->shares.items[round->commit->first + index];
    struct tfs_write_request request = make_request(round, share);
    int64_t patience_us = is_courtesy(round->commit) ? COURTESY_US : round->party->patience_us;
    int code = tfs_write_ask(client->runtime, client->router, &request, patience_us, &share->answer,
                             error);
    share->open |= code == 0 && step == TFS_STEP_STAGE;
    if (code == 0 && step < TFS_STEP_LOG)
        share->since = share->answer.clock;
    if (code == 0 && (step == TFS_STEP_LOG || step == TFS_STEP_DECIDE))
        share->skipped = share->answer.skipped;
    tfs_lock(&round->monitor);
    note(round, code, &share->answer, error);
    tfs_unlock(&round->monitor);
    /* One tablet's failure to end a batch is no reason to leave it in the others. */
    return step <= TFS_STEP_LOG || code == ETIMEDOUT ? code : 0;
}

struct tfs_commit_news tfs_party_step(struct tfs_party *party, const struct tfs_commit *commit,
                                      struct tfs_error *error)
{
    struct tfs_client *client = party->client;
    struct round round = {.party = party, .commit = commit, .error = error};
    tfs_monitor_init(&round.monitor, client->runtime->env);
    list_participants(&round);
    size_t count = commit->end - commit->first;
    /* Checking a bulk batch takes a core, and memory. */
    size_t width =
        commit->step == TFS_STEP_READY ? tfs_tasks_width(client->runtime->tasks) : SIZE_MAX;
    struct tfs_error noted;
    round.news.code = tfs_buffer_check(&round.participants, error);
    if (round.news.code == 0 && count == 1)
        ask(&round, 0, &noted);
    else if (round.news.code == 0 && count > 1)
        tfs_tasks_for_each(tfs_keeper_callers(client->keeper), count, width, ask, &round, &noted);
    tfs_buffer_destroy(&round.participants);
    return round.news;
}

void tfs_party_run(struct tfs_party *party, struct tfs_commit *commit, struct tfs_error *error)
{
    error->code = 0;
    while (commit->result == TFS_COMMIT_PENDING) {
        struct tfs_error cause;
        struct tfs_commit_news news = tfs_party_step(party, commit, &cause);
        bool tells_more = error->code == 0 || news.code == ETIMEDOUT ||
                          news.code == TFS_FORGOTTEN || news.code == ENOENT;
        if (news.code != 0 && !is_courtesy(commit) && tells_more)
            *error = cause;
        tfs_commit_hear(commit, news);
    }
}

int tfs_party_tell(struct tfs_party *party, enum tfs_write_step step, struct tfs_error *error)
{
    struct tfs_commit all = {.step = step, .claim = TFS_CLAIM_TRY, .end = party->shares.count};
    return tfs_party_step(party, &all, error).code;
}

int tfs_party_claim(struct tfs_party *party, enum tfs_write_step step, struct tfs_error *error)
{
    /* Keys that are free can be taken in any order. A refusal is sought again below, so that it is
     * always the first tablet's. */
    if (party->shares.count >= MANY_TABLETS && party->client->node == NULL) {
        struct tfs_commit all = {.step = step, .claim = TFS_CLAIM_TRY, .end = party->shares.count};
        struct tfs_commit_news news = tfs_party_step(party, &all, error);
        if (news.code == ETIMEDOUT || (news.code == 0 && !news.lost))
            return news.code;
        TFS_TRY(tfs_party_tell(party, TFS_STEP_RELEASE, error));
    }
    for (size_t i = 0; i < party->shares.count; i++) {
        struct tfs_commit one = {.step = step, .claim = TFS_CLAIM_WAIT, .first = i, .end = i + 1};
        TFS_TRY(tfs_party_step(party, &one, error).code);
    }
    return 0;
}
