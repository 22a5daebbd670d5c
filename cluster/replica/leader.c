/* What a replica does only while it leads. */
#include "cluster/replica/calls.h"

#include <inttypes.h>

/* A restart or an election within this long of a read takes versions that are ahead of the clock.
 */
#define FENCE_AHEAD_US TFS_SECOND_US

static int refuse_elsewhere(const struct tfs_replica *replica, struct tfs_error *error)
{
    return tfs_fail(error, TFS_ELSEWHERE, "server %" PRIu64 " does not lead tablet %" PRIu64,
                    replica->host->server_id, replica->id);
}

/* Turns a result of the group into ours. A replica that has failed leaves the work to its peers. */
static int translate(struct tfs_replica *replica, int code, struct tfs_error *error)
{
    if (code == 0 || code == ENOSPC || code == ENOMEM || code == EFBIG || code == ETIMEDOUT)
        return code;
    bool others = code == EREMOTE || code == ENOLINK || !tfs_replica_is_alone(replica);
    return error->code = others ? TFS_ELSEWHERE : EIO;
}

uint64_t tfs_replica_term(struct tfs_replica *replica)
{
    return replica->term;
}

int tfs_replica_leads(struct tfs_replica *replica, uint64_t *term, struct tfs_error *error)
{
    *term = replica->term;
    return *term != 0 ? 0 : refuse_elsewhere(replica, error);
}

/* An `unshared` entry names pieces that no other replica was sent. */
static int log_entry(struct tfs_replica *replica, struct tfs_slice entry, bool unshared,
                     int64_t deadline_us, struct tfs_verdict *verdict, struct tfs_error *error)
{
    struct tfs_group *group = tfs_replica_enter(replica);
    if (group == NULL)
        return refuse_elsewhere(replica, error);
    int code = unshared ? tfs_group_propose_alone(group, entry, verdict, error)
                        : tfs_group_propose_until(group, entry, deadline_us, verdict, error);
    tfs_replica_leave(replica);
    if (code == EXDEV)
        return tfs_fail(error, ECANCELED,
                        "the tablet gained a replica while the batch was written; write it again");
    TFS_TRY(translate(replica, code, error));
    if (verdict->refusal.code != TFS_ELSEWHERE)
        return 0;
    *error = verdict->refusal;
    return TFS_ELSEWHERE;
}

/* A batch for several tablets counts once, where it is decided. */
static void meter_batch(struct tfs_replica *replica, const struct tfs_command *command,
                        size_t entry_bytes, int64_t began_us)
{
    struct tfs_meters *meters = replica->host->meters;
    tfs_meter_add(meters, TFS_METER_WRITTEN_BYTES, entry_bytes);
    if (command->decider != 0 && command->decider != replica->id)
        return;
    tfs_meter_add(meters, TFS_METER_WRITTEN_ROWS, command->lines);
    tfs_meter_time(meters, TFS_METER_COMMIT_TIME, tfs_monotonic_us(replica->runtime) - began_us);
}

int tfs_replica_propose(struct tfs_replica *replica, const struct tfs_command *command,
                        const struct tfs_batch *rows, int64_t deadline_us,
                        struct tfs_verdict *verdict, struct tfs_error *error)
{
    enum tfs_command_kind kind = command->kind;
    bool unshared =
        kind == TFS_COMMAND_COMMIT && tfs_tablet_staged_alone(replica->tablet, command->batch_id);
    bool holds = kind == TFS_COMMAND_WRITE || kind == TFS_COMMAND_COMMIT ||
                 kind == TFS_COMMAND_OUTCOME || kind == TFS_COMMAND_SPLIT;
    int64_t began_us = tfs_monotonic_us(replica->runtime);
    struct tfs_buffer entry = {0};
    tfs_command_encode(&entry, command, rows);
    int code = tfs_buffer_check(&entry, error);
    if (code == 0)
        code = log_entry(replica, tfs_buffer_slice(&entry), unshared,
                         holds ? TFS_NO_DEADLINE : deadline_us, verdict, error);
    if (code == 0 && verdict->refusal.code == 0 &&
        (kind == TFS_COMMAND_WRITE || kind == TFS_COMMAND_COMMIT))
        meter_batch(replica, command, entry.size, began_us);
    tfs_buffer_destroy(&entry);
    if (code == EIO && holds)
        tfs_tablet_break(replica->tablet);
    return code;
}

static int pass_refusal(const struct tfs_verdict *verdict, struct tfs_error *error)
{
    if (verdict->refusal.code != 0)
        *error = verdict->refusal;
    return verdict->refusal.code;
}

int tfs_replica_stage(struct tfs_replica *replica, struct tfs_batch_id batch_id,
                      struct tfs_slice piece, int64_t deadline_us, struct tfs_error *error)
{
    struct tfs_command command = {TFS_COMMAND_STAGE, batch_id, .batch = piece};
    struct tfs_verdict verdict;
    uint64_t term;
    TFS_TRY(tfs_replica_leads(replica, &term, error));
    if (!tfs_tablet_renew(replica->tablet, batch_id) &&
        tfs_tablet_recall(replica->tablet, batch_id, 0, &verdict))
        return pass_refusal(&verdict, error);
    if (piece.size == 0)
        return 0;
    TFS_TRY(tfs_replica_find_room(replica, TFS_DEMAND_ROWS, piece.size, error));
    tfs_meter_add(replica->host->meters, TFS_METER_WRITTEN_BYTES, piece.size);
    if (tfs_replica_is_alone(replica))
        return tfs_tablet_stage(replica->tablet, batch_id, piece, error);
    TFS_TRY(tfs_replica_propose(replica, &command, NULL, deadline_us, &verdict, error));
    return pass_refusal(&verdict, error);
}

int tfs_replica_unstage(struct tfs_replica *replica, struct tfs_batch_id batch_id,
                        int64_t deadline_us, struct tfs_error *error)
{
    if (tfs_replica_is_alone(replica)) {
        tfs_tablet_unstage(replica->tablet, batch_id);
        return 0;
    }
    struct tfs_command abort = {TFS_COMMAND_ABORT, .batch_id = batch_id};
    struct tfs_verdict verdict;
    return tfs_replica_propose(replica, &abort, NULL, deadline_us, &verdict, error);
}

int tfs_replica_settle(struct tfs_replica *replica, struct tfs_batch_id batch_id, uint64_t version,
                       struct tfs_error *error)
{
    struct tfs_command outcome = {TFS_COMMAND_OUTCOME, batch_id, .version = version};
    struct tfs_verdict verdict;
    int code = tfs_replica_propose(replica, &outcome, NULL, TFS_NO_DEADLINE, &verdict, error);
    if (code == 0 || version != 0 || !tfs_replica_is_alone(replica))
        return code;
    /* So a full disk, which is what refused the batch, does not also keep readers waiting. */
    tfs_tablet_forget(replica->tablet, batch_id);
    return 0;
}

int tfs_replica_confirm(struct tfs_replica *replica, int64_t deadline_us, struct tfs_error *error)
{
    uint64_t term;
    TFS_TRY(tfs_replica_leads(replica, &term, error));
    if (tfs_replica_is_alone(replica))
        return 0;
    struct tfs_group *group = tfs_replica_enter(replica);
    if (group == NULL)
        return refuse_elsewhere(replica, error);
    int code = tfs_group_fence(group, deadline_us, error);
    tfs_replica_leave(replica);
    return translate(replica, code, error);
}

/* Readers that come together share one entry. */
static int log_bound(struct tfs_replica *replica, uint64_t term, uint64_t version,
                     int64_t deadline_us, struct tfs_error *error)
{
    tfs_lock(&replica->log_lock);
    while (replica->bounding)
        tfs_wait(&replica->log_lock);
    bool needed = replica->bounding = tfs_tablet_safe_version(replica->tablet) < version;
    tfs_unlock(&replica->log_lock);
    if (!needed)
        return 0;

    int64_t now_us = tfs_wall_us(replica->runtime);
    struct tfs_command fence = {.kind = TFS_COMMAND_FENCE, .term = term};
    fence.version = (uint64_t)(TFS_MAX(now_us, (int64_t)version) + FENCE_AHEAD_US);
    struct tfs_verdict verdict;
    int code = tfs_replica_propose(replica, &fence, NULL, deadline_us, &verdict, error);
    tfs_lock(&replica->log_lock);
    replica->bounding = false;
    tfs_wake_all(&replica->log_lock);
    tfs_unlock(&replica->log_lock);
    return code;
}

/* An entry whose proposer gave up with the lead may still commit, under the next leader. */
static int check_still_leads(struct tfs_replica *replica, uint64_t term, struct tfs_error *error)
{
    struct tfs_group *group = tfs_replica_enter(replica);
    if (group == NULL)
        return refuse_elsewhere(replica, error);
    bool leads =
        tfs_group_leader(group) == replica->host->server_id && tfs_group_status(group).term == term;
    tfs_replica_leave(replica);
    return leads ? 0 : refuse_elsewhere(replica, error);
}

int tfs_replica_fence(struct tfs_replica *replica, uint64_t version, int64_t deadline_us,
                      struct tfs_error *error)
{
    uint64_t term;
    TFS_TRY(tfs_replica_leads(replica, &term, error));
    bool alone = tfs_replica_is_alone(replica);
    if (!tfs_fence_raise(&replica->fence, version))
        return tfs_fail(
            error, EIO,
            "tablet %" PRIu64
            " cannot tell whether a batch was written before its disk failed; mount it again",
            replica->id);
    int code = tfs_tablet_safe_version(replica->tablet) < version
                   ? log_bound(replica, term, version, deadline_us, error)
                   : 0;
    /* Without the entry a sole voter's promise still holds while this process lives, and afterwards
     * unless the clock is set back. So a log that is full, or has failed, does not stop reads. */
    if (alone)
        return 0;
    return code != 0 ? code : check_still_leads(replica, term, error);
}

int tfs_replica_advance(struct tfs_replica *replica, uint64_t version, int64_t deadline_us,
                        struct tfs_error *error)
{
    struct tfs_command advance = {.kind = TFS_COMMAND_ADVANCE, .version = version};
    struct tfs_verdict verdict;
    TFS_TRY(tfs_replica_leads(replica, &advance.term, error));
    if (tfs_tablet_stat(replica->tablet).clock >= version)
        return 0;
    return tfs_replica_propose(replica, &advance, NULL, deadline_us, &verdict, error);
}

int tfs_replica_set_voters(struct tfs_replica *replica, struct tfs_voters voters,
                           struct tfs_error *error)
{
    struct tfs_group *group = tfs_replica_enter(replica);
    if (group == NULL)
        return refuse_elsewhere(replica, error);
    int code = tfs_group_set_voters(group, voters, 0, error);
    tfs_replica_leave(replica);
    return code == ENOLINK ? error->code = TFS_ELSEWHERE : code;
}

int tfs_replica_transfer(struct tfs_replica *replica, uint64_t server_id, int64_t deadline_us,
                         struct tfs_error *error)
{
    struct tfs_group *group = tfs_replica_enter(replica);
    if (group == NULL)
        return refuse_elsewhere(replica, error);
    int code = tfs_group_transfer(group, server_id, deadline_us, error);
    tfs_replica_leave(replica);
    return code;
}
