#include "raftlog/group/core.h"

#include "raftlog/group/exchange.h"

#include <assert.h>

enum {
    MAX_OUTGOING_MESSAGES = 256
};

/* The next step overwrites them. One that finds no room is lost, as it might be on the way. */
static void copy_messages(struct tfs_core *core, const struct raft_event *event,
                          const struct raft_update *update)
{
    struct tfs_error ignored;
    for (unsigned i = 0; i < update->messages.n; i++) {
        const struct raft_message *message = &update->messages.batch[i];
        /* A follower that has given up its leader still answers it, as server 0. */
        if (message->server_id != 0 && core->outgoing.count < MAX_OUTGOING_MESSAGES)
            (void)TFS_PUSH(&core->outgoing, tfs_exchange_from_raft(core, event, message), &ignored);
    }
}

/* Never re-entered, since the library calls nothing back. */
static int step(struct tfs_core *core, struct raft_event *event, struct raft_update *update,
                struct tfs_error *error)
{
    event->time = core->now_ms;
    TFS_TRY(tfs_raft_check(raft_step(&core->raft, event, update), error));
    copy_messages(core, event, update);
    if (update->flags & RAFT_UPDATE_ENTRIES) {
        core->persisted_index = TFS_MIN(core->persisted_index, update->entries.index - 1);
        core->last_index = update->entries.index + update->entries.n - 1;
    }
    return 0;
}

/* The library remembers one configuration to roll back to, so it is told without waiting for the
 * machine. */
static int report_configuration(struct tfs_core *core, struct tfs_error *error)
{
    struct tfs_membership members = tfs_core_members(core);
    struct raft_event event = {.type = RAFT_CONFIGURATION, .configuration.index = members.index};
    struct raft_update update;
    TFS_TRY(tfs_core_translate(core, &members, &event.configuration.conf, error));
    return step(core, &event, &update, error);
}

/* The library lets its own commit index go back. */
int tfs_core_commit(struct tfs_core *core, uint64_t index, struct tfs_error *error)
{
    core->raft.commit_index = core->committed_index = TFS_MAX(core->committed_index, index);
    uint64_t pending = core->raft.configuration_uncommitted_index;
    return pending != 0 && pending <= core->committed_index ? report_configuration(core, error) : 0;
}

int tfs_core_step(struct tfs_core *core, struct raft_event *event, struct raft_update *update,
                  struct tfs_error *error)
{
    TFS_TRY(step(core, event, update, error));
    return tfs_core_commit(core, raft_commit_index(&core->raft), error);
}

static int encode_for_raft(struct tfs_core *core, struct tfs_slice ours, struct tfs_arena *arena,
                           struct raft_buffer *out, struct tfs_error *error)
{
    struct tfs_membership members;
    struct raft_configuration configuration;
    struct raft_buffer encoded;
    if (!tfs_configuration_decode(ours, &members))
        return tfs_fail(error, EIO, "the group's configuration is damaged");
    TFS_TRY(tfs_core_translate(core, &members, &configuration, error));
    int result = raft_configuration_encode(&configuration, &encoded);
    raft_configuration_close(&configuration);
    TFS_TRY(tfs_raft_check(result, error));
    *out = (struct raft_buffer){tfs_arena_array(arena, encoded.len, 1), encoded.len};
    if (out->base != NULL)
        memcpy(out->base, encoded.base, encoded.len);
    raft_free(encoded.base);
    return out->base == NULL ? tfs_no_memory(error) : 0;
}

int tfs_core_describe(struct tfs_core *core, const struct tfs_record *entry,
                      struct tfs_arena *arena, struct raft_entry *out, struct tfs_error *error)
{
    static const enum raft_entry_type types[] = {
        [TFS_RECORD_COMMAND] = RAFT_COMMAND,
        [TFS_RECORD_BARRIER] = RAFT_BARRIER,
        [TFS_RECORD_CONFIGURATION] = RAFT_CHANGE,
    };
    out->type = types[entry->kind];
    return out->type == RAFT_CHANGE ? encode_for_raft(core, entry->data, arena, &out->buf, error)
                                    : 0;
}

int tfs_core_submit(struct tfs_core *core, struct tfs_record *entry, struct tfs_error *error)
{
    struct tfs_arena arena = {0};
    struct raft_entry theirs = {.term = raft_current_term(&core->raft),
                                .batch = tfs_core_dummy_batch()};
    struct raft_event event = {.type = RAFT_SUBMIT, .submit = {&theirs, 1}};
    struct raft_update update;
    int code = theirs.batch == NULL ? tfs_no_memory(error)
                                    : tfs_core_describe(core, entry, &arena, &theirs, error);
    if (code == 0)
        code = step(core, &event, &update, error);
    raft_free(theirs.batch);
    tfs_arena_destroy(&arena);
    TFS_TRY(code);
    entry->term = theirs.term;
    entry->index = core->last_index;
    return 0;
}

int tfs_core_persisted(struct tfs_core *core, uint64_t index, struct tfs_error *error)
{
    /* The library takes reports only in order, and only of entries that it has. */
    assert(index <= core->last_index);
    if (index <= core->persisted_index)
        return 0;
    struct raft_event event = {.type = RAFT_PERSISTED_ENTRIES, .persisted_entries = {index}};
    struct raft_update update;
    TFS_TRY(tfs_core_step(core, &event, &update, error));
    core->persisted_index = index;
    return 0;
}

/* The commit index can pass what is stored here. */
uint64_t tfs_core_applicable_index(const struct tfs_core *core)
{
    return TFS_MIN(core->committed_index, core->persisted_index);
}

uint64_t tfs_core_leading_term(const struct tfs_core *core)
{
    return core->raft.state == RAFT_LEADER ? raft_current_term(&core->raft) : 0;
}

uint64_t tfs_core_leader(const struct tfs_core *core)
{
    if (core->raft.state == RAFT_FOLLOWER)
        return core->raft.follower_state.current_leader.id;
    return core->raft.state == RAFT_LEADER ? core->raft.id : 0;
}

uint64_t tfs_core_match_index(const struct tfs_core *core, uint64_t server_id)
{
    raft_index index = 0;
    return raft_match_index(&core->raft, server_id, &index) == 0 ? index : 0;
}

/* `first` is the library's idea of the message's first entry, all but its term and batch. */
static int deliver(struct tfs_core *core, const struct tfs_message *message,
                   struct raft_entry first, size_t *new_count, struct tfs_error *error)
{
    void *batch = message->count > 0 ? tfs_core_dummy_batch() : NULL;
    if (message->count > 0 && batch == NULL)
        return 0; /* as if it were lost */
    struct raft_entry entries[TFS_MAX_MESSAGE_ENTRIES];
    struct raft_message translated = tfs_exchange_to_raft(message, batch, entries);
    struct raft_update update;
    entries[0].type = first.type;
    entries[0].buf = first.buf;
    TFS_TRY(tfs_core_hear(core, &translated, &update, error));
    /* The library has freed the batch unless it hands entries back. */
    if (message->count > 0 && (update.flags & RAFT_UPDATE_ENTRIES)) {
        raft_free(batch);
        *new_count = update.entries.n;
    }
    return 0;
}

/* No configuration is proposed until the one before it is committed, whatever the commit index of
 * its present sender. An empty append shows whether ours is that one. */
static int commit_previous_configuration(struct tfs_core *core, struct tfs_message empty,
                                         struct tfs_error *error)
{
    empty.count = 0;
    TFS_TRY(deliver(core, &empty, (struct raft_entry){0}, NULL, error));
    uint64_t previous = tfs_core_configuration_index(core);
    bool matches = empty.term == raft_current_term(&core->raft) &&
                   core->raft.follower_state.match >= empty.index;
    return matches && previous <= empty.index ? tfs_core_commit(core, previous, error) : 0;
}

int tfs_core_receive(struct tfs_core *core, struct tfs_message message, size_t *new_count,
                     struct tfs_error *error)
{
    *new_count = 0;
    if (!tfs_exchange_admit(core, &message))
        return 0;
    struct tfs_cursor body = tfs_cursor_of(message.body);
    struct tfs_record entry = {.kind = TFS_RECORD_COMMAND};
    if (message.count > 0)
        entry = tfs_message_entry(&body);
    if (entry.kind == TFS_RECORD_CONFIGURATION)
        TFS_TRY(commit_previous_configuration(core, message, error));
    struct tfs_arena arena = {0};
    struct raft_entry first = {0};
    uint64_t revision = core->revision;
    int code = tfs_core_describe(core, &entry, &arena, &first, error);
    if (code == 0)
        code = deliver(core, &message, first, new_count, error);
    if (*new_count == 0)
        core->revision = revision;
    tfs_arena_destroy(&arena);
    return code;
}

/* The term may have moved on during the install. What a snapshot holds is committed, so it is as
 * true of the present leader's log as of its sender's. */
int tfs_core_installed(struct tfs_core *core, uint64_t sender_id, const struct tfs_stamp *stamp,
                       struct tfs_error *error)
{
    assert(core->raft.state == RAFT_FOLLOWER);
    struct raft_snapshot_metadata metadata;
    TFS_TRY(tfs_core_translate_stamp(core, stamp, &metadata, error));
    uint64_t leader_id = tfs_core_leader(core);
    struct raft_message message = {
        RAFT_INSTALL_SNAPSHOT, leader_id != 0 ? leader_id : sender_id, "",
        .install_snapshot = {0, raft_current_term(&core->raft), stamp->index, stamp->term,
                             metadata.configuration, .conf_index = stamp->configuration_index}};
    struct raft_event event = {.type = RAFT_RECEIVE, .receive = {&message}};
    struct raft_update update;
    int code = step(core, &event, &update, error);
    if (code != 0) {
        raft_configuration_close(&metadata.configuration);
        return code;
    }
    assert(update.flags & RAFT_UPDATE_SNAPSHOT);
    core->floor_index = core->snapshot_index = core->persisted_index = core->last_index =
        stamp->index;
    core->snapshot_term = stamp->term;
    event = (struct raft_event){.type = RAFT_PERSISTED_SNAPSHOT,
                                .persisted_snapshot = {metadata, 0, true}};
    return tfs_core_step(core, &event, &update, error);
}

/* The library has heard of every configuration that a snapshot can hold, so it is given none. */
int tfs_core_snapshot(struct tfs_core *core, uint64_t index, uint64_t term, uint64_t floor_index,
                      struct tfs_error *error)
{
    assert(index >= core->snapshot_index && floor_index >= core->floor_index &&
           floor_index <= index);
    assert(index > core->snapshot_index || floor_index > core->floor_index);
    struct raft_event event = {.type = RAFT_SNAPSHOT};
    struct raft_update update;
    event.snapshot.metadata = (struct raft_snapshot_metadata){.index = index, .term = term};
    event.snapshot.trailing = (unsigned)(index - floor_index);
    /* The library asserts that each snapshot is a new one, even if only the floor is to move. The
     * step puts this back. */
    if (index == core->snapshot_index)
        core->raft.trail.snapshot.index = index - 1;
    TFS_TRY(step(core, &event, &update, error));
    core->snapshot_index = index;
    core->snapshot_term = term;
    core->floor_index = floor_index;
    return 0;
}
