/* The leader's side of a split. Applying the entry asks no questions, so that every replica and
 * every replay agrees. It is the leader that makes sure, within one term, that no batch holds
 * keys. */
#include "cluster/replica/calls.h"
#include "cluster/replica/proposal.h"

#include <inttypes.h>

/* Writers queue behind a split for this long at most. It outlasts any reservation. */
#define LOCK_PATIENCE_US (TFS_RESERVATION_US + 500 * TFS_MILLISECOND_US)

static int refuse_busy(const struct tfs_replica *replica, const char *cause,
                       struct tfs_error *error)
{
    return tfs_fail(error, EBUSY, "tablet %" PRIu64 " cannot split while %s", replica->id, cause);
}

int tfs_replica_open_batch(struct tfs_replica *replica, struct tfs_batch_id batch_id,
                           uint64_t epoch, int64_t deadline_us, struct tfs_error *error)
{
    struct tfs_command command = {TFS_COMMAND_STAGE, batch_id, .epoch = epoch};
    struct tfs_verdict verdict;
    if (!tfs_tablet_recall(replica->tablet, batch_id, 0, &verdict)) {
        if (tfs_replica_is_alone(replica)) {
            TFS_TRY(tfs_tablet_check_epoch(replica->tablet, epoch, error));
            return tfs_tablet_stage(replica->tablet, batch_id, command.batch, error);
        }
        TFS_TRY(tfs_replica_propose(replica, &command, NULL, deadline_us, &verdict, error));
    }
    if (verdict.refusal.code != 0)
        *error = verdict.refusal;
    return verdict.refusal.code;
}

bool tfs_replica_all_begun(struct tfs_replica *replica)
{
    struct tfs_group *group = tfs_replica_enter(replica);
    if (group == NULL)
        return false;
    struct tfs_membership members = tfs_group_members(group);
    uint64_t last_index = tfs_group_status(group).last_index;
    tfs_replica_leave(replica);
    bool all = true;
    for (size_t i = 0; i < members.count; i++)
        all &= members.items[i].id == replica->host->server_id ||
               members.items[i].lag + TFS_SEED_INDEX < last_index;
    return all;
}

/* The heir begins on the servers that vote now, and this one comes first. */
static int list_voters(struct tfs_replica *replica, struct tfs_split *split,
                       struct tfs_voters *voters, struct tfs_error *error)
{
    struct tfs_group *group = tfs_replica_enter(replica);
    if (group == NULL)
        return tfs_fail(error, TFS_ELSEWHERE, "the replica has been removed");
    struct tfs_membership members = tfs_group_members(group);
    tfs_replica_leave(replica);
    bool settled = members.committed && members.count <= TFS_MAX_VOTERS;
    split->voter_count = 0;
    split->voters[split->voter_count++] = replica->host->server_id;
    for (size_t i = 0; settled && i < members.count; i++) {
        settled = members.items[i].votes;
        if (members.items[i].id != replica->host->server_id && split->voter_count < members.count)
            split->voters[split->voter_count++] = members.items[i].id;
    }
    for (voters->count = 0; voters->count < split->voter_count; voters->count++)
        voters->ids[voters->count] = split->voters[voters->count];
    return settled ? 0 : refuse_busy(replica, "its replicas move", error);
}

static int log_split(struct tfs_replica *replica, struct tfs_command command,
                     struct tfs_split *split, struct tfs_error *error)
{
    struct tfs_voters voters = {0};
    struct tfs_buffer stamp = {0}, body = {0};
    struct tfs_verdict verdict;
    TFS_TRY(list_voters(replica, split, &voters, error));
    tfs_split_encode(&body, split);
    int code = tfs_buffer_check(&body, error);
    if (code == 0)
        code = tfs_group_seed(&stamp, voters, error);
    command.participants = tfs_buffer_slice(&stamp);
    command.batch = tfs_buffer_slice(&body);
    if (code == 0 && (code = tfs_replica_propose(replica, &command, NULL, TFS_NO_DEADLINE, &verdict,
                                                 error)) == EIO)
        tfs_error_prefix(error, "the split may or may not be made");
    tfs_buffer_destroy(&stamp);
    tfs_buffer_destroy(&body);
    return code;
}

static int split_at(struct tfs_replica *replica, struct tfs_command command,
                    struct tfs_split *split, struct tfs_error *error)
{
    struct tfs_hold hold = {0};
    tfs_locks_request(&replica->locks, &hold, (struct tfs_key_set){.whole_tablet = true});
    int64_t until_us = tfs_monotonic_us(replica->runtime) + LOCK_PATIENCE_US;
    int code = tfs_locks_await(&replica->locks, &hold, true, until_us) == TFS_GRANTED
                   ? log_split(replica, command, split, error)
                   : refuse_busy(replica, "a batch holds its keys", error);
    tfs_locks_release(&replica->locks, &hold);
    return code;
}

int tfs_replica_split(struct tfs_replica *replica, uint64_t term, uint64_t epoch,
                      struct tfs_split split, struct tfs_error *error)
{
    TFS_TRY(tfs_replica_find_room(replica, TFS_DEMAND_ROWS, 0, error));
    if (atomic_exchange(&replica->splitting, true))
        return refuse_busy(replica, "it is splitting", error);
    struct tfs_command command = {TFS_COMMAND_SPLIT, .term = term, .epoch = epoch};
    struct tfs_buffer key = {0};
    int code = tfs_tablet_stat(replica->tablet).epoch == epoch
                   ? tfs_tablet_find_median(replica->tablet, &key, error)
                   : 0;
    split.key = tfs_buffer_slice(&key);
    if (code == 0 && key.size > 0)
        code = split_at(replica, command, &split, error);
    tfs_buffer_destroy(&key);
    replica->splitting = false;
    return code;
}
