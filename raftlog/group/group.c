/* Opening and closing a group, its snapshots, and looking at it. */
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

struct replay {
    struct tfs_group *group;
    struct tfs_voters voters;
    struct tfs_fetch fetch;
    bool reset; /* the log is from before the snapshot was installed */
};

static int check_voters(const struct tfs_voters *voters, uint64_t server_id,
                        struct tfs_error *error)
{
    if (voters->count % 2 == 0 || voters->count > TFS_MAX_VOTERS)
        return tfs_fail(error, EINVAL, "it can have 1, 3 or 5 voters, and not %zu", voters->count);
    bool included = false;
    for (size_t i = 0; i < voters->count; i++) {
        included |= voters->ids[i] == server_id;
        bool valid = voters->ids[i] != 0;
        for (size_t j = 0; j < i; j++)
            valid &= voters->ids[j] != voters->ids[i];
        if (!valid)
            return tfs_fail(error, EINVAL, "its voters' ids must differ, and cannot be 0");
    }
    return included ? 0 : tfs_fail(error, EINVAL, "this server is not among its voters");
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
    if (replay->voters.count == 1 || snapshot->index < state->first_index ||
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
    replay->reset = lacks_reset(replay, &state, &past->snapshot);
    if (replay->reset)
        state.last_index = applied;
    if (state.first_index > applied + 1)
        return tfs_fail(error, EIO, "entries %" PRIu64 " to %" PRIu64 " are missing from the log",
                        applied + 1, state.first_index - 1);
    if (state.last_index < applied)
        return tfs_fail(error, EIO,
                        "entries are missing from the log: it ends at %" PRIu64 ", and %" PRIu64
                        " has been applied",
                        state.last_index, applied);
    past->term = state.term;
    past->voted_for = state.voted_for;
    past->last_index = state.last_index;
    if (state.last_index > 0)
        return 0;
    /* A crash before these records are written loses nothing: the next open makes the same ones. */
    group->unwritten = true;
    past->term = FIRST_TERM;
    past->last_index = 1;
    tfs_configuration_of(&group->first_configuration, replay->voters.ids, replay->voters.count);
    return tfs_buffer_check(&group->first_configuration, error);
}

static int check_same_voters(const struct replay *replay, struct tfs_error *error)
{
    const struct raft_configuration *stored = &replay->group->core.raft.configuration;
    size_t shared = 0;
    for (unsigned i = 0; i < stored->n; i++)
        for (size_t j = 0; j < replay->voters.count; j++)
            shared += stored->servers[i].id == replay->voters.ids[j];
    if (shared != stored->n || shared != replay->voters.count)
        return tfs_fail(error, EINVAL, "it began with other voters, which cannot be changed");
    return 0;
}

static int start(struct replay *replay, struct tfs_slice stamp, struct tfs_error *error)
{
    struct tfs_group *group = replay->group;
    struct tfs_raftlog *raftlog = group->raftlog;
    struct tfs_core_past past = {.entry = outline_entry, .context = replay};
    TFS_TRY(check_voters(&replay->voters, raftlog->server_id, error));
    TFS_TRY(tfs_stamp_decode(stamp, &past.snapshot, error));
    TFS_TRY(tfs_wal_attach(raftlog->wal, group->id, &group->log, error));
    TFS_TRY(find_past(replay, &past, error));
    TFS_TRY(tfs_core_start(&group->core, raftlog->runtime, raftlog->server_id, &past, error));
    TFS_TRY(check_same_voters(replay, error));
    TFS_TRY(tfs_peers_open(group, error));
    if (replay->reset)
        tfs_save_mark(group, TFS_RECORD_RESET, past.snapshot.term, past.snapshot.index);
    else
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
    struct tfs_voters alone = {1, {raftlog->server_id}};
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
    tfs_monitor_init(&group->lock, raftlog->runtime->env);
    struct replay replay = {.group = group, .voters = voters};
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
    return 0;
}

void tfs_group_close(struct tfs_group *group)
{
    if (group == NULL)
        return;
    tfs_lock(&group->raftlog->lock);
    HASH_DEL(group->raftlog->groups, group);
    tfs_unlock(&group->raftlog->lock);
    destroy(group);
}

int tfs_group_snapshot_taken(struct tfs_group *group, struct tfs_slice stamp,
                             struct tfs_error *error)
{
    struct tfs_stamp decoded;
    TFS_TRY(tfs_stamp_decode(stamp, &decoded, error));
    tfs_lock(&group->lock);
    /* One that is being installed is reported when that is done. */
    bool installing =
        group->peers.snapshot != NULL && decoded.index > tfs_core_applicable_index(&group->core);
    bool news = !installing && decoded.index > group->core.snapshot_index;
    int code = news ? tfs_core_snapshot(&group->core, &decoded, error) : 0;
    if (code == 0 && news)
        tfs_wal_release(group->log, decoded.index);
    tfs_unlock(&group->lock);
    return code;
}

struct tfs_group_status tfs_group_status(struct tfs_group *group)
{
    tfs_lock(&group->lock);
    struct tfs_group_status status = {
        .term = raft_current_term(&group->core.raft),
        .snapshot_index = group->core.snapshot_index,
        .applied_index = group->applied_index,
        .last_index = group->core.last_index,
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
    for (uint64_t index = state.first_index; code == 0 && index <= state.last_index; index++) {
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
