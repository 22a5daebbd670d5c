/* Opening and closing a group, its snapshots, and looking at it. */
#include "raftlog/group/group.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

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
    struct tfs_wal_reader reader;
};

static int read_entry(struct replay *replay, uint64_t index, struct tfs_record *entry,
                      struct tfs_error *error)
{
    if (!replay->group->unwritten)
        return tfs_wal_read(replay->group->log, index, &replay->reader, entry, error);
    struct tfs_record records[TFS_BOOTSTRAP_RECORDS];
    tfs_group_bootstrap(replay->group, records);
    *entry = records[1];
    return 0;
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
    return read_entry(replay, index, entry, error);
}

static int find_past(struct tfs_group *group, struct tfs_core_past *past, struct tfs_error *error)
{
    struct tfs_wal_state state = tfs_wal_state(group->log);
    uint64_t applied = past->snapshot.index;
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
    tfs_configuration_of_one(&group->first_configuration, group->raftlog->server_id);
    return tfs_buffer_check(&group->first_configuration, error);
}

static int start(struct replay *replay, struct tfs_slice stamp, struct tfs_error *error)
{
    struct tfs_group *group = replay->group;
    struct tfs_raftlog *raftlog = group->raftlog;
    struct tfs_core_past past = {.entry = outline_entry, .context = replay};
    TFS_TRY(tfs_stamp_decode(stamp, &past.snapshot, error));
    TFS_TRY(tfs_wal_attach(raftlog->wal, group->id, &group->log, error));
    TFS_TRY(find_past(group, &past, error));
    TFS_TRY(tfs_core_start(&group->core, raftlog->runtime, raftlog->server_id, &past, error));
    tfs_wal_release(group->log, past.snapshot.index);
    group->applied_index = past.snapshot.index;
    group->configuration_index = past.snapshot.configuration_index;
    tfs_buffer_put(&group->configuration, past.snapshot.configuration.data,
                   past.snapshot.configuration.size);
    return tfs_buffer_check(&group->configuration, error);
}

static int apply_log(struct replay *replay, struct tfs_error *error)
{
    struct tfs_group *group = replay->group;
    uint64_t last = tfs_core_applicable_index(&group->core);
    for (uint64_t index = group->applied_index + 1; index <= last; index++) {
        struct tfs_record entry;
        TFS_TRY(read_entry(replay, index, &entry, error));
        if (tfs_group_apply(group, &entry, NULL, error) != 0)
            return tfs_context(error, "entry %" PRIu64, index);
        tfs_lock(&group->lock);
        group->applied_index = index;
        tfs_unlock(&group->lock);
    }
    return 0;
}

static void destroy(struct tfs_group *group)
{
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
    struct tfs_group *group = calloc(1, sizeof *group);
    if (group == NULL)
        return tfs_no_memory(error);
    group->id = group_id;
    group->raftlog = raftlog;
    group->machine = machine;
    tfs_monitor_init(&group->lock, raftlog->runtime->env);
    struct replay replay = {.group = group};
    int code = start(&replay, stamp, error);
    if (code == 0) {
        *out = group;
        code = apply_log(&replay, error);
    }
    tfs_wal_reader_destroy(&replay.reader);
    if (code != 0) {
        *out = NULL;
        destroy(group);
        return tfs_context(error, "group %" PRIu64, group_id);
    }
    tfs_lock(&raftlog->lock);
    DL_APPEND(raftlog->groups, group);
    tfs_unlock(&raftlog->lock);
    return 0;
}

void tfs_group_close(struct tfs_group *group)
{
    if (group == NULL)
        return;
    tfs_lock(&group->raftlog->lock);
    DL_DELETE(group->raftlog->groups, group);
    tfs_unlock(&group->raftlog->lock);
    destroy(group);
}

int tfs_group_snapshot_taken(struct tfs_group *group, struct tfs_slice stamp,
                             struct tfs_error *error)
{
    struct tfs_stamp decoded;
    TFS_TRY(tfs_stamp_decode(stamp, &decoded, error));
    tfs_lock(&group->lock);
    int code = tfs_core_snapshot(&group->core, &decoded, error);
    if (code == 0)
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
