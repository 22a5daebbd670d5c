#include "cluster/commit/commit.h"

#include <inttypes.h>

static int ready(void *proposals, size_t i, struct tfs_error *error)
{
    return tfs_proposal_ready(((struct tfs_proposal *const *)proposals)[i], error);
}

/* Whatever is slow comes before the first entry, because readers wait for a prepared batch. */
static int prepare_all(struct tfs_runtime *runtime, struct tfs_proposal *const *proposals,
                       size_t count, struct tfs_ballot *ballot, struct tfs_error *error)
{
    bool any_bulk = false;
    for (size_t i = 0; i < count; i++) {
        TFS_TRY(tfs_proposal_lock(proposals[i], error));
        any_bulk |= tfs_proposal_is_bulk(proposals[i]);
    }
    if (any_bulk)
        TFS_TRY(
            tfs_tasks_for_each(runtime->tasks, count, SIZE_MAX, ready, (void *)proposals, error));
    uint64_t highest = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        uint64_t proposed = 0;
        TFS_TRY(tfs_proposal_log(proposals[i], ballot, &proposed, error));
        highest = TFS_MAX(highest, proposed);
    }
    ballot->earliest_version = highest;
    return 0;
}

int tfs_commit(struct tfs_runtime *runtime, struct tfs_proposal *const *proposals, size_t count,
               enum tfs_operation operation, uint64_t lines, uint64_t *version,
               struct tfs_error *error)
{
    struct tfs_proposal *decider = proposals[count - 1];
    struct tfs_ballot ballot = {.operation = operation, .lines = lines};
    ballot.decider = count > 1 ? tfs_proposal_tablet(decider) : 0;
    *version = 0;
    int code = prepare_all(runtime, proposals, count, &ballot, error);
    bool in_doubt = false;
    if (code == 0) {
        code = tfs_proposal_log(decider, &ballot, version, error);
        in_doubt = code == EIO;
    }

    /* A tablet that fails to log a commit still has it prepared, and gets it at the next start. */
    bool all_told = true;
    for (size_t i = 0; i + 1 < count; i++)
        all_told &= tfs_proposal_end(proposals[i], *version, in_doubt);
    tfs_proposal_end(decider, *version, in_doubt);
    if (count > 1 && code == 0 && all_told)
        tfs_proposal_forget_decision(decider);
    return code;
}

static int settle(struct tfs_server *server, struct tfs_replica *replica, struct tfs_error *error)
{
    struct tfs_arena arena = {0};
    struct tfs_pending *prepared;
    size_t count;
    int code = tfs_tablet_list_prepared(replica->tablet, &arena, &prepared, &count, error);
    for (size_t i = 0; code == 0 && i < count; i++) {
        const struct tfs_command *command = &prepared[i].command;
        struct tfs_replica *decider = NULL;
        struct tfs_verdict verdict;
        if (tfs_server_find(server, command->decider, &decider, error) != 0) {
            code =
                tfs_context(error, "it waits for a decision of tablet %" PRIu64, command->decider);
            break;
        }
        tfs_tablet_recall(decider->tablet, command->batch_id, 0, &verdict);
        tfs_replica_release(decider);
        code = tfs_replica_settle(replica, command->batch_id, verdict.version, error);
    }
    tfs_arena_destroy(&arena);
    TFS_TRY(code);
    return tfs_replica_report(replica, error);
}

void tfs_commit_recover(struct tfs_server *server, const uint64_t *tablet_ids, size_t count)
{
    struct tfs_error error;
    for (size_t i = 0; i < count; i++) {
        struct tfs_replica *replica = NULL;
        int code = tfs_server_find(server, tablet_ids[i], &replica, &error);
        if (code == 0 && (code = settle(server, replica, &error)) != 0)
            tfs_server_give_up(server, replica, &error);
        tfs_replica_release(replica);
    }
}
