/* Opening and closing a group, and looking at it. */
#include "raftlog/group/group.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    FIRST_TERM = 1
};

void tfs_group_bootstrap(const struct tfs_group *group,
                         struct tfs_record records[TFS_BOOTSTRAP_RECORDS])
{
    records[0] = (struct tfs_record){TFS_RECORD_VOTE, group->id, .term = FIRST_TERM};
    records[1] = (struct tfs_record){TFS_RECORD_CONFIGURATION, group->id, FIRST_TERM, .index = 1,
                                     .data = tfs_buffer_slice(&group->first_configuration)};
}

int tfs_group_seed(struct tfs_buffer *stamp, struct tfs_voters founders, struct tfs_error *error)
{
    struct tfs_buffer configuration = {0};
    tfs_configuration_of(&configuration, founders);
    int code = tfs_buffer_check(&configuration, error);
    tfs_stamp_encode(stamp, &(struct tfs_stamp){TFS_SEED_INDEX, FIRST_TERM, TFS_SEED_INDEX,
                                                tfs_buffer_slice(&configuration)});
    tfs_buffer_destroy(&configuration);
    return code != 0 ? code : tfs_buffer_check(stamp, error);
}

struct replay {
    struct tfs_group *group;
    struct tfs_voters founders;
    struct tfs_fetch fetch;
    bool reset; /* the log is from before the snapshot, or before a removal */
};

int tfs_voters_check(const struct tfs_voters *voters, struct tfs_error *error)
{
    if (voters->count == 0 || voters->count > TFS_MAX_VOTERS)
        return tfs_fail(error, EINVAL, "a group can have 1 to %d voters, and not %zu",
                        TFS_MAX_VOTERS, voters->count);
    for (size_t i = 0; i < voters->count; i++) {
        bool valid = voters->ids[i] != 0;
        for (size_t j = 0; j < i; j++)
            valid &= voters->ids[j] != voters->ids[i];
        if (!valid)
            return tfs_fail(error, EINVAL,
                            "a group's voters must differ, and none can be server 0");
    }
    return 0;
}

static bool is_only(const struct tfs_membership *members, const struct tfs_group *group)
{
    return members->count == 1 && members->items[0].id == group->raftlog->server_id &&
           members->revision >= group->core.born_revision;
}

static int outline_entry(void *context, uint64_t index, struct tfs_record *entry,
                         struct tfs_error *error)
{
    struct replay *replay = context;
    if (!replay->group->unwritten) {
        *entry = tfs_wal_peek(replay->group->log, index);
        if (entry->kind != TFS_RECORD_CONFIGURATION)
            return 0;
    }
    return tfs_group_fetch(replay->group, index, &replay->fetch, entry, error);
}

/* A crash can come between an install and its reset. The term is durable before both, which tells
 * that from a log that has been lost. */
static bool lacks_reset(const struct replay *replay, const struct tfs_wal_state *state,
                        const struct tfs_stamp *snapshot)
{
    /* A newcomer may find what is left of an earlier life here, which a reset must bury. */
    if (snapshot->index == 0)
        return replay->founders.count == 0 && (state->last_index == 0 || state->first_index > 1);
    struct tfs_membership members;
    tfs_configuration_decode(snapshot->configuration, &members);
    if (is_only(&members, replay->group) || snapshot->index < state->first_index ||
        snapshot->term > state->term)
        return false;
    return snapshot->index > state->last_index ||
           tfs_wal_peek(replay->group->log, snapshot->index).term != snapshot->term;
}

static int find_past(struct replay *replay, struct tfs_core_past *past, struct tfs_error *error)
{
    struct tfs_group *group = replay->group;
    struct tfs_wal_state state = tfs_wal_state(group->log);
    uint64_t applied = past->snapshot.index;
    bool seeded = applied == TFS_SEED_INDEX && state.last_index == 0 && replay->founders.count > 0;
    replay->reset = !seeded && lacks_reset(replay, &state, &past->snapshot);
    if (replay->reset) {
        state.first_index = applied + 1;
        state.last_index = applied;
    }
    if (state.first_index > applied + 1)
        return tfs_fail(error, EIO, "entries %" PRIu64 " to %" PRIu64 " are missing from the log",
                        applied + 1, state.first_index - 1);
    if (state.last_index < applied && !seeded)
        return tfs_fail(error, EIO,
                        "entries are missing from the log: it ends at %" PRIu64 ", and %" PRIu64
                        " has been applied",
                        state.last_index, applied);
    past->term = state.term;
    past->voted_for = state.voted_for;
    past->last_index = state.last_index;
    if (state.last_index > 0 || replay->founders.count == 0)
        return 0;
    TFS_TRY(tfs_voters_check(&replay->founders, error));
    if (!tfs_voters_include(&replay->founders, group->raftlog->server_id))
        return tfs_fail(error, EINVAL, "this server is not among its voters");
    /* A crash before these records are written loses nothing: the next open makes the same ones. */
    group->unwritten = true;
    past->term = FIRST_TERM;
    past->last_index = 1;
    tfs_configuration_of(&group->first_configuration, replay->founders);
    return tfs_buffer_check(&group->first_configuration, error);
}

static int start(struct replay *replay, struct tfs_slice stamp, struct tfs_error *error)
{
    struct tfs_group *group = replay->group;
    struct tfs_raftlog *raftlog = group->raftlog;
    struct tfs_core_past past = {.entry = outline_entry, .context = replay};
    TFS_TRY(tfs_stamp_decode(stamp, &past.snapshot, error));
    TFS_TRY(tfs_wal_attach(raftlog->wal, group->id, &group->log, error));
    TFS_TRY(find_past(replay, &past, error));
    TFS_TRY(tfs_core_start(&group->core, raftlog->runtime, raftlog->server_id, &past, error));
    struct tfs_membership members = tfs_core_members(&group->core);
    group->resting = group->alone = is_only(&members, group);
    if (!group->alone)
        TFS_TRY(tfs_peers_open(group, error));
    if (replay->reset)
        tfs_save_mark(group, TFS_RECORD_RESET, past.snapshot.term, past.snapshot.index);
    else if (!group->unwritten)
        tfs_wal_release(group->log, past.snapshot.index);
    TFS_TRY(tfs_group_check_alive(group, error));
    group->applied_index = past.snapshot.index;
    group->configuration_index = past.snapshot.configuration_index;
    tfs_buffer_put(&group->configuration, past.snapshot.configuration.data,
                   past.snapshot.configuration.size);
    return tfs_buffer_check(&group->configuration, error);
}

static int apply_log(struct tfs_group *group, struct tfs_error *error)
{
    tfs_lock(&group->lock);
    int code = tfs_group_apply_committed(group, error);
    if (code == 0)
        tfs_group_tell(group);
    tfs_unlock(&group->lock);
    return code;
}

static int enlist(struct tfs_group *group, struct tfs_error *error)
{
    struct tfs_raftlog *raftlog = group->raftlog;
    tfs_lock(&raftlog->lock);
    HASH_ADD(hh, raftlog->groups, id, sizeof group->id, group);
    bool added = TFS_HASH_ADDED(group->hh);
    tfs_unlock(&raftlog->lock);
    return added ? 0 : tfs_no_memory(error);
}

static void destroy(struct tfs_group *group)
{
    tfs_peers_close(group);
    tfs_core_destroy(&group->core);
    tfs_wal_detach(group->log);
    tfs_buffer_destroy(&group->first_configuration);
    tfs_buffer_destroy(&group->configuration);
    tfs_buffer_destroy(&group->stamp);
    free(group->failure);
    free(group);
}

int tfs_group_open(struct tfs_raftlog *raftlog, uint64_t group_id, struct tfs_slice stamp,
                   struct tfs_machine *machine, struct tfs_group **out, struct tfs_error *error)
{
    struct tfs_voters alone = {1, .ids = {raftlog->server_id}};
    return tfs_group_open_among(raftlog, group_id, alone, stamp, machine, out, error);
}

int tfs_group_open_among(struct tfs_raftlog *raftlog, uint64_t group_id, struct tfs_voters voters,
                         struct tfs_slice stamp, struct tfs_machine *machine,
                         struct tfs_group **out, struct tfs_error *error)
{
    struct tfs_group *group = calloc(1, sizeof *group);
    if (group == NULL)
        return tfs_no_memory(error);
    group->id = group_id;
    group->raftlog = raftlog;
    group->machine = machine;
    group->core.born_revision = voters.revision;
    tfs_monitor_init(&group->lock, raftlog->runtime->env);
    struct replay replay = {.group = group, .founders = voters};
    int code = start(&replay, stamp, error);
    tfs_fetch_destroy(&replay.fetch);
    if (code == 0) {
        *out = group;
        code = apply_log(group, error);
    }
    if (code == 0)
        code = enlist(group, error);
    if (code != 0) {
        *out = NULL;
        destroy(group);
        return tfs_context(error, "group %" PRIu64, group_id);
    }
    tfs_peers_begin(group);
    return 0;
}

void tfs_group_close(struct tfs_group *group)
{
    if (group == NULL)
        return;
    tfs_lock(&group->raftlog->trimming);
    tfs_lock(&group->raftlog->lock);
    HASH_DEL(group->raftlog->groups, group);
    tfs_unlock(&group->raftlog->lock);
    tfs_unlock(&group->raftlog->trimming);
    destroy(group);
}

void tfs_group_vote_while_empty(struct tfs_group *group)
{
    tfs_lock(&group->lock);
    group->core.votes_while_empty = true;
    tfs_unlock(&group->lock);
}

struct tfs_group_status tfs_group_status(struct tfs_group *group)
{
    tfs_lock(&group->lock);
    struct tfs_group_status status = {
        .term = raft_current_term(&group->core.raft),
        .snapshot_index = group->core.snapshot_index,
        .applied_index = group->applied_index,
        .last_index = group->core.last_index,
        .paused = group->peers.pause_code != 0,
        .failed = group->failed,
    };
    tfs_unlock(&group->lock);
    return status;
}

int tfs_group_read(struct tfs_group *group,
                   int (*visit)(void *context, const struct tfs_entry *, struct tfs_error *),
                   void *context, struct tfs_error *error)
{
    struct tfs_wal_state state = tfs_wal_state(group->log);
    struct tfs_wal_reader reader = {0};
    int code = 0;
    uint64_t first = tfs_group_status(group).snapshot_index + 1;
    for (uint64_t index = first; code == 0 && index <= state.last_index; index++) {
        struct tfs_record entry;
        code = tfs_wal_read(group->log, index, &reader, &entry, error);
        if (code == ENOENT)
            code = 0; /* a snapshot has overtaken it */
        else if (code == 0 && entry.kind == TFS_RECORD_COMMAND)
            code = visit(context, &(struct tfs_entry){index, entry.term, entry.data, {0}}, error);
    }
    tfs_wal_reader_destroy(&reader);
    return code;
}
