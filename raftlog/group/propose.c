/* From a proposal to its result. A sole voter needs no thread: its proposers write the log, and the
 * first one back applies all of that group's committed entries. It holds nothing of the log
 * meanwhile, so a slow machine delays only its own group. Among several voters a proposer may leave
 * before the outcome, so the entry is copied, and the shared threads take the same steps. */
#include "raftlog/group/group.h"

#include <inttypes.h>
#include <utlist.h>

static int has_changed(const struct tfs_group *group, struct tfs_error *error)
{
    return tfs_fail(error, EXDEV, "the members of group %" PRIu64 " have changed", group->id);
}

/* These five run with `lock`. */

static int submit(struct tfs_group *group, struct tfs_group_proposal *proposal,
                  struct tfs_error *error)
{
    TFS_TRY(tfs_group_check_leads(group, error));
    TFS_TRY(tfs_core_submit(&group->core, tfs_group_proposal_command(proposal), error));
    DL_APPEND(group->proposals, proposal);
    return 0;
}

static void withdraw(struct tfs_group *group, struct tfs_group_proposal *proposal)
{
    DL_DELETE(group->proposals, proposal);
    tfs_wake_all(&group->lock);
}

static void apply_what_is_durable(struct tfs_group *group)
{
    struct tfs_error error;
    group->applying = true;
    if (tfs_core_persisted(&group->core, tfs_wal_state(group->log).last_index, &error) != 0 ||
        tfs_group_apply_committed(group, &error) != 0)
        tfs_group_end(group, &error);
    group->applying = false;
    tfs_wake_all(&group->lock);
}

static int wait_until(struct tfs_group *group, int64_t deadline_us, struct tfs_error *error)
{
    if (tfs_monotonic_us(group->raftlog->runtime) >= deadline_us)
        return tfs_fail(error, ETIMEDOUT, "group %" PRIu64 " did not commit the entry in time",
                        group->id);
    tfs_wait_until(&group->lock, deadline_us);
    return 0;
}

static int await_result(struct tfs_group *group, struct tfs_group_proposal *proposal,
                        int64_t deadline_us, struct tfs_error *error)
{
    while (!proposal->applied) {
        if (proposal->claimed) {
            tfs_wait(&group->lock);
            continue;
        }
        TFS_TRY(tfs_group_check_term(group, tfs_group_proposal_command(proposal)->term, error));
        if (group->alone && !group->applying)
            apply_what_is_durable(group);
        else
            TFS_TRY(wait_until(group, deadline_us, error));
    }
    return 0;
}

static int propose_alone(struct tfs_group *group, struct tfs_group_proposal *proposal,
                         struct tfs_error *error)
{
    struct tfs_record *command = tfs_group_proposal_command(proposal);
    struct tfs_wal_append append;
    /* Raft cannot take an entry back, so a full disk must be met before Raft hears of it. */
    TFS_TRY(tfs_wal_reserve(group->log, TFS_COUNT(proposal->records),
                            command->data.size + group->first_configuration.size, &append, error));
    tfs_lock(&group->lock);
    while (group->leaving)
        tfs_wait(&group->lock);
    int code = group->alone ? submit(group, proposal, error) : has_changed(group, error);
    if (code == 0 && group->unwritten) {
        tfs_group_bootstrap(group, proposal->records);
        tfs_wal_submit(&append, proposal->records, TFS_COUNT(proposal->records));
        group->unwritten = false;
    } else if (code == 0) {
        tfs_wal_submit(&append, command, 1);
    }
    tfs_unlock(&group->lock);
    if (code != 0) {
        tfs_wal_cancel(&append);
        return code;
    }

    code = tfs_wal_wait_ahead(&append, error);
    tfs_lock(&group->lock);
    if (code == 0)
        code = await_result(group, proposal, TFS_NO_DEADLINE, error);
    if (code != 0)
        withdraw(group, proposal);
    tfs_unlock(&group->lock);
    tfs_wal_wake_companions(&append);
    return code;
}

/* With `lock`. */
static int replicate(struct tfs_group *group, struct tfs_group_proposal *proposal,
                     struct tfs_held *copy, int64_t deadline_us, struct tfs_error *error)
{
    while (!group->alone && !tfs_peers_take_proposals(group)) {
        TFS_TRY(tfs_group_check_leads(group, error));
        TFS_TRY(wait_until(group, deadline_us, error));
    }
    TFS_TRY(group->alone ? has_changed(group, error) : submit(group, proposal, error));
    copy->record.term = tfs_group_proposal_command(proposal)->term;
    copy->record.index = tfs_group_proposal_command(proposal)->index;
    tfs_save_held(group, copy);
    tfs_peers_settle(group);
    tfs_peering_flush(group->raftlog->network);
    int code = await_result(group, proposal, deadline_us, error);
    if (code != 0)
        withdraw(group, proposal);
    return code;
}

static int propose_among(struct tfs_group *group, struct tfs_group_proposal *proposal,
                         int64_t deadline_us, struct tfs_error *error)
{
    struct tfs_held *copy = tfs_held_copy(tfs_group_proposal_command(proposal));
    if (copy == NULL)
        return tfs_no_memory(error);
    tfs_lock(&group->lock);
    int code = replicate(group, proposal, copy, deadline_us, error);
    tfs_unlock(&group->lock);
    tfs_held_release(copy);
    return code;
}

static int prepare(const struct tfs_group *group, struct tfs_slice data,
                   struct tfs_group_proposal *proposal, struct tfs_error *error)
{
    if (data.size > TFS_MAX_ENTRY_BYTES)
        return tfs_fail(error, EFBIG, "a log entry of %zu bytes is past the limit of %zu",
                        data.size, TFS_MAX_ENTRY_BYTES);
    *tfs_group_proposal_command(proposal) =
        (struct tfs_record){TFS_RECORD_COMMAND, group->id, .data = data};
    return 0;
}

int tfs_group_propose_alone(struct tfs_group *group, struct tfs_slice data, void *reply,
                            struct tfs_error *error)
{
    struct tfs_group_proposal proposal = {.reply = reply};
    TFS_TRY(prepare(group, data, &proposal, error));
    return propose_alone(group, &proposal, error);
}

int tfs_group_propose_until(struct tfs_group *group, struct tfs_slice data, int64_t deadline_us,
                            void *reply, struct tfs_error *error)
{
    struct tfs_group_proposal proposal = {.reply = reply};
    TFS_TRY(prepare(group, data, &proposal, error));
    int code = EXDEV;
    while (code == EXDEV)
        code = group->alone ? propose_alone(group, &proposal, error)
                            : propose_among(group, &proposal, deadline_us, error);
    return code;
}

int tfs_group_propose(struct tfs_group *group, struct tfs_slice data, void *reply,
                      struct tfs_error *error)
{
    return tfs_group_propose_until(group, data, TFS_NO_DEADLINE, reply, error);
}
