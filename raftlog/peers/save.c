/* From the tail to the log. One thread writes for every group that waits, so they share an fsync
 * with each other and with sole voters. */
#include "raftlog/group/group.h"

#include <inttypes.h>
#include <stdlib.h>

static int queue_copy(struct tfs_group *group, const struct tfs_record *record,
                      struct tfs_error *error)
{
    struct tfs_held *held = tfs_held_copy(record);
    int code = held == NULL ? tfs_no_memory(error) : tfs_tail_add(&group->peers.tail, held, error);
    group->peers.unsaved_votes += code == 0 && record->kind == TFS_RECORD_VOTE;
    tfs_held_release(held);
    return code;
}

/* The vote goes first, so that the log never has an entry from a later term than its own. */
static int queue(struct tfs_group *group, struct tfs_held *held, struct tfs_error *error)
{
    struct tfs_peers *peers = &group->peers;
    struct tfs_record vote = {TFS_RECORD_VOTE, group->id, raft_current_term(&group->core.raft),
                              .voted_for = raft_voted_for(&group->core.raft)};
    bool changed = vote.term != peers->queued_term || vote.voted_for != peers->queued_vote;
    if (group->unwritten && (changed || held != NULL)) {
        struct tfs_record records[TFS_BOOTSTRAP_RECORDS];
        tfs_group_bootstrap(group, records);
        for (size_t i = 0; i < TFS_COUNT(records); i++)
            TFS_TRY(queue_copy(group, &records[i], error));
        group->unwritten = false;
    }
    if (changed)
        TFS_TRY(queue_copy(group, &vote, error));
    peers->queued_term = vote.term;
    peers->queued_vote = vote.voted_for;
    return held == NULL ? 0 : tfs_tail_add(&peers->tail, held, error);
}

void tfs_save_held(struct tfs_group *group, struct tfs_held *held)
{
    struct tfs_error error;
    if (!group->failed && queue(group, held, &error) != 0)
        tfs_group_end(group, &error);
}

void tfs_save_mark(struct tfs_group *group, enum tfs_record_kind kind, uint64_t term,
                   uint64_t index)
{
    struct tfs_error error;
    struct tfs_held *held =
        tfs_held_copy(&(struct tfs_record){kind, group->id, term, .index = index});
    if (held == NULL) {
        (void)tfs_no_memory(&error);
        tfs_group_end(group, &error);
    }
    tfs_save_held(group, held);
    tfs_held_release(held);
}

/* The oldest records of one group's tail. Their data is the tail's, which keeps it until told. */
struct save {
    struct tfs_group *group;
    TFS_LIST(struct tfs_record) records;
    struct tfs_wal_append append;
    bool reserved;
};

static int gather(struct save *save, size_t *bytes, struct tfs_error *error)
{
    const struct tfs_held *held = save->group->failed ? NULL : save->group->peers.tail.unsaved;
    for (; held != NULL; held = held->next) {
        TFS_TRY(TFS_PUSH(&save->records, held->record, error));
        *bytes += held->record.data.size;
    }
    return 0;
}

/* A lack of room leaves no trace in the log, so each tick tries again. */
static void pause_or_end(struct tfs_group *group, const struct tfs_error *error)
{
    if (error->code != ENOSPC && error->code != EDQUOT && error->code != ENOMEM) {
        tfs_group_end(group, error);
        return;
    }
    if (group->peers.pause_code == 0)
        tfs_log(group->raftlog->runtime, TFS_LOG_WARNING,
                "group %" PRIu64 " is paused: %s; it goes on once you free some disk or memory",
                group->id, error->message);
    group->peers.pause_code = error->code == ENOMEM ? ENOMEM : ENOSPC;
    tfs_peers_make_way(group);
}

static void reserve(struct save *save)
{
    struct tfs_error error;
    struct tfs_group *group = save->group;
    size_t bytes = 0;
    tfs_lock(&group->lock);
    int code = gather(save, &bytes, &error);
    tfs_unlock(&group->lock);
    if (code == 0 && save->records.count > 0) {
        code = tfs_wal_reserve(group->log, save->records.count, bytes, &save->append, &error);
        save->reserved = code == 0;
    }
    if (code == 0)
        return;
    tfs_lock(&group->lock);
    pause_or_end(group, &error);
    tfs_peers_settle(group);
    tfs_unlock(&group->lock);
}

/* An entry that was overtaken on its way says nothing of the one that now has its index. */
static int report_in_order(struct tfs_group *group, size_t count, struct tfs_error *error)
{
    struct tfs_peers *peers = &group->peers;
    uint64_t index = 0;
    for (size_t i = 0; i < count; i++) {
        const struct tfs_held *held = peers->tail.unsaved;
        if (tfs_record_is_entry(&held->record) && !held->overtaken)
            index = held->record.index;
        peers->unsaved_votes -= held->record.kind == TFS_RECORD_VOTE;
        tfs_tail_saved(&peers->tail);
    }
    peers->pause_code = 0;
    return group->failed ? 0 : tfs_core_persisted(&group->core, index, error);
}

static void finish(struct save *save)
{
    struct tfs_error error;
    struct tfs_group *group = save->group;
    int code = tfs_wal_wait(&save->append, &error);
    tfs_lock(&group->lock);
    if (code != 0 || report_in_order(group, save->records.count, &error) != 0)
        tfs_group_end(group, &error);
    tfs_peers_settle(group);
    tfs_unlock(&group->lock);
}

void tfs_save_run(struct tfs_job **jobs, size_t count)
{
    struct save saves[TFS_POOL_MAX_JOBS];
    for (size_t i = 0; i < count; i++) {
        saves[i] = (struct save){.group = tfs_group_of(jobs[i], TFS_WORK_SAVE)};
        reserve(&saves[i]);
    }
    for (size_t i = 0; i < count; i++)
        if (saves[i].reserved)
            tfs_wal_submit(&saves[i].append, saves[i].records.items, saves[i].records.count);
    for (size_t i = 0; i < count; i++) {
        if (saves[i].reserved)
            finish(&saves[i]);
        free(saves[i].records.items);
    }
    tfs_peering_flush(tfs_group_of(jobs[0], TFS_WORK_SAVE)->raftlog->network);
}
