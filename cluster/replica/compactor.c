/* Which tablet is compacted next. */
#include "cluster/replica/scheduler_state.h"

#define IDLE_COMPACTION_US (2 * TFS_SECOND_US)

/* Versions expire by the log's time, which moves no further while nobody reads or writes. */
static void log_time(struct tfs_replica *replica, const struct tfs_tablet_stat *stat,
                     int64_t now_us)
{
    struct tfs_error not_leader;
    uint64_t time_us = stat->expires && stat->rows > 0 ? tfs_tablet_time(replica->tablet) : 0;
    if (time_us > stat->clock + TFS_EXPIRY_PERIOD_US && now_us >= replica->retry_us &&
        tfs_replica_term(replica) != 0 &&
        tfs_replica_advance(replica, time_us, now_us + TFS_SECOND_US, &not_leader) != 0)
        replica->retry_us = now_us + IDLE_COMPACTION_US;
}

static bool is_settled(const struct tfs_replica *replica, const struct tfs_tablet_stat *stat,
                       enum tfs_urgency urgency)
{
    return stat->layout_count == replica->settled_count && urgency <= replica->settled_urgency;
}

/* The score of a replica's best step. It is worked out again only if something has changed. */
static double rate(struct tfs_scheduler *scheduler, struct tfs_replica *replica,
                   const struct tfs_tablet_stat *stat, enum tfs_urgency *urgency)
{
    int64_t now_us = tfs_monotonic_us(scheduler->options.runtime);
    log_time(replica, stat, now_us);
    bool idle = now_us - replica->written_us > IDLE_COMPACTION_US;
    *urgency = idle || stat->overlap > TFS_OVERLAP_LIMIT ? TFS_WHILE_IDLE : TFS_WHILE_BUSY;
    if (now_us < replica->retry_us || (now_us < replica->split_due_us && stat->staged == 0) ||
        stat->maintaining || is_settled(replica, stat, *urgency))
        return 0;
    /* Its flush would otherwise find it busy again, and hold its writers back. */
    if (stat->active_bytes >= scheduler->options.flush_bytes)
        return 0;
    struct tfs_error error;
    double score = 0;
    if (tfs_tablet_score(replica->tablet, *urgency, &score, &error) == 0 && score == 0) {
        replica->settled_count = stat->layout_count;
        replica->settled_urgency = *urgency;
    }
    replica->compaction_due = score > 0;
    return score;
}

bool tfs_compactor_step(struct tfs_scheduler *scheduler)
{
    struct tfs_replica *best = NULL;
    double best_score = 0;
    enum tfs_urgency best_urgency = TFS_WHILE_BUSY;
    struct tfs_round round =
        tfs_round_begin(scheduler->options.roster, TFS_ROUND_COMPACTOR, TFS_PATROL_REPLICAS);
    for (struct tfs_replica *replica; (replica = tfs_round_next(&round)) != NULL;) {
        struct tfs_tablet_stat stat = tfs_tablet_stat(replica->tablet);
        enum tfs_urgency urgency;
        double score = rate(scheduler, replica, &stat, &urgency);
        if (score > best_score) {
            tfs_replica_release(best);
            best = tfs_replica_retain(replica);
            best_score = score;
            best_urgency = urgency;
        }
        tfs_round_leave(&round, replica, !is_settled(replica, &stat, TFS_WHILE_IDLE));
    }
    if (best == NULL)
        return false;
    struct tfs_error error;
    enum tfs_compaction_kind kind;
    int code = tfs_tablet_compact(best->tablet, best_urgency, false, &kind, &error);
    bool compacted = tfs_scheduler_end_step(scheduler, best, "compaction", code, &error);
    tfs_replica_release(best);
    tfs_scheduler_wake(&scheduler->workers[TFS_FLUSHER]);
    return compacted;
}
