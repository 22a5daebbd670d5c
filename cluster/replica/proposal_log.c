/* A proposal's entries in the log. */
#include "cluster/replica/proposal.h"

#include <inttypes.h>

static int64_t deadline(const struct tfs_proposal *proposal)
{
    return tfs_router_deadline(proposal->replica->host->router);
}

static int propose(struct tfs_proposal *proposal, const struct tfs_command *command,
                   struct tfs_verdict *verdict, struct tfs_error *error)
{
    proposal->logging = true;
    int code =
        tfs_replica_propose(proposal->replica, command, NULL, deadline(proposal), verdict, error);
    proposal->logging = false;
    if (code == TFS_ELSEWHERE || code == ETIMEDOUT)
        code = error->code = ENOLINK;
    return code;
}

static int log_batch(struct tfs_proposal *proposal, struct tfs_command command,
                     struct tfs_verdict *verdict, struct tfs_error *error)
{
    struct tfs_replica *replica = proposal->replica;
    int64_t now_us = tfs_wall_us(replica->runtime);
    struct tfs_passage passage;
    tfs_fence_enter(&replica->fence, &passage, (uint64_t)TFS_MAX(now_us, (int64_t)command.version));
    command.version = passage.version;
    command.term = proposal->term;
    int code = propose(proposal, &command, verdict, error);
    /* A share that was only to be prepared is aborted by this failure. */
    if (code == EIO && (command.decider == 0 || command.decider == replica->id))
        tfs_fence_doubt(&replica->fence,
                        TFS_MAX(command.version, tfs_tablet_stat(replica->tablet).clock + 1));
    tfs_fence_leave(&replica->fence, &passage);
    if (code == 0 && verdict->prepared)
        return tfs_proposal_adopt(proposal, &command, error);
    tfs_proposal_withdraw(proposal);
    return code;
}

static int give_verdict(const struct tfs_verdict *verdict, struct tfs_write_answer *answer,
                        struct tfs_error *error)
{
    if (verdict->refusal.code != 0) {
        *error = verdict->refusal;
        return tfs_error_code(error);
    }
    answer->version = verdict->version;
    answer->skipped = verdict->skipped;
    return 0;
}

int tfs_proposal_log(struct tfs_proposal *proposal, const struct tfs_write_request *request,
                     struct tfs_write_answer *answer, struct tfs_error *error)
{
    const struct tfs_command *command = &request->command;
    struct tfs_tablet *tablet = proposal->replica->tablet;
    struct tfs_verdict verdict;
    /* A staged batch may have been aborted before `since`, while it was being readied. To log it
     * without its pieces would end every replica. */
    bool ended = command->kind == TFS_COMMAND_COMMIT &&
                 tfs_tablet_recall(tablet, command->batch_id, 0, &verdict);
    if (ended || tfs_tablet_recall(tablet, command->batch_id, command->since, &verdict)) {
        if (!proposal->prepared)
            tfs_proposal_withdraw(proposal);
        return give_verdict(&verdict, answer, error);
    }
    TFS_TRY(tfs_proposal_take(proposal, request, answer, error));
    if (answer->progress != TFS_PROGRESS_DONE)
        return 0;
    TFS_TRY(log_batch(proposal, *command, &verdict, error));
    return give_verdict(&verdict, answer, error);
}

int tfs_proposal_decide(struct tfs_proposal *proposal, const struct tfs_write_request *request,
                        struct tfs_write_answer *answer, struct tfs_error *error)
{
    struct tfs_command abort = {
        .kind = TFS_COMMAND_ABORT, .batch_id = proposal->batch_id, .since = request->command.since};
    struct tfs_verdict verdict;
    if (!tfs_tablet_recall(proposal->replica->tablet, abort.batch_id, abort.since, &verdict))
        TFS_TRY(propose(proposal, &abort, &verdict, error));
    if (verdict.prepared)
        return tfs_fail(error, EPROTO, "tablet %" PRIu64 " does not decide this batch",
                        request->tablet_id);
    tfs_proposal_withdraw(proposal);
    if (verdict.refusal.code != TFS_FORGOTTEN)
        verdict.refusal.code = 0;
    return give_verdict(&verdict, answer, error);
}

static int settle(struct tfs_proposal *proposal, uint64_t version, struct tfs_error *error)
{
    struct tfs_replica *replica = proposal->replica;
    proposal->logging = true;
    int code = tfs_replica_settle(replica, proposal->batch_id, version, error);
    proposal->logging = false;
    /* Another replica may have better luck. */
    if (code != 0 && (code == TFS_ELSEWHERE || !tfs_replica_is_alone(replica)))
        return error->code = TFS_ELSEWHERE;
    /* It stays prepared, so the resolver tries again. */
    if (code == ENOSPC) {
        tfs_tablet_lack_room(replica->tablet);
        return code;
    }
    if (code != 0) {
        tfs_log(replica->runtime, TFS_LOG_ERROR,
                "tablet %" PRIu64 " cannot finish a committed batch: %s; check the disk, then "
                "mount or serve the directory again",
                replica->id, error->message);
        tfs_tablet_break(replica->tablet);
    }
    tfs_proposal_withdraw(proposal);
    return code;
}

int tfs_proposal_end(struct tfs_proposal *proposal, const struct tfs_write_request *request,
                     struct tfs_error *error)
{
    struct tfs_replica *replica = proposal->replica;
    const struct tfs_command *command = &request->command;
    if (proposal->prepared)
        return settle(proposal, command->version, error);
    tfs_proposal_withdraw(proposal);
    if (command->version == 0)
        return command->kind != TFS_COMMAND_COMMIT
                   ? 0
                   : tfs_replica_unstage(replica, command->batch_id, deadline(proposal), error);

    /* The decision is forgotten on this answer, and a deposed leader may never have had the batch.
     */
    TFS_TRY(tfs_replica_confirm(replica, deadline(proposal), error));
    struct tfs_verdict verdict;
    if (tfs_tablet_recall(replica->tablet, command->batch_id, 0, &verdict) && verdict.prepared)
        return tfs_fail(error, tfs_replica_is_alone(replica) ? EIO : TFS_ELSEWHERE,
                        "tablet %" PRIu64 " could not log how a batch ended", replica->id);
    return 0;
}
