#include "raftlog/group/core.h"

#include "raftlog/group/exchange.h"
#include "raftlog/raftlog.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_OUTGOING_MESSAGES = 256
};

/* The next step overwrites them. One that finds no room is lost, as it might be on the way. */
static void copy_messages(struct tfs_core *core, const struct raft_event *event,
                          const struct raft_update *update)
{
    struct tfs_error ignored;
    for (unsigned i = 0; i < update->messages.n && core->outgoing.count < MAX_OUTGOING_MESSAGES;
         i++)
        (void)TFS_PUSH(&core->outgoing,
                       tfs_exchange_from_raft(core, event, &update->messages.batch[i]), &ignored);
}

/* Never re-entered, since the library calls nothing back. */
static int step(struct tfs_core *core, struct raft_event *event, struct raft_update *update,
                struct tfs_error *error)
{
    event->time = (raft_time)(tfs_monotonic_us(core->runtime) / TFS_MILLISECOND_US);
    TFS_TRY(tfs_raft_check(raft_step(&core->raft, event, update), error));
    copy_messages(core, event, update);
    core->committed_index = TFS_MAX(core->committed_index, raft_commit_index(&core->raft));
    if (update->flags & RAFT_UPDATE_ENTRIES) {
        core->persisted_index = TFS_MIN(core->persisted_index, update->entries.index - 1);
        core->last_index = update->entries.index + update->entries.n - 1;
    }
    return 0;
}

/* Every entry must name a batch from raft_malloc, which the library frees on some failures. The
 * data is elsewhere, so one byte serves. */
static void *dummy_batch(void)
{
    return raft_malloc(1);
}

/* Replicas that drew the same timeouts would split their votes for ever. */
static void give_own_seed(struct tfs_core *core)
{
    struct tfs_env *env = core->runtime->env;
    raft_seed(&core->raft, (unsigned)env->random(env));
}

/* Even when tracing is off, every step formats into buffers that all groups' threads share. */
static void remove_tracer(struct tfs_core *core)
{
    core->raft.tracer = NULL;
}

/* The entries of a RAFT_START. Only configurations have data. */
struct start_entries {
    struct raft_entry *items;
    void *batch;
    unsigned count;
    struct tfs_arena data;
};

static int encode_for_raft(struct tfs_slice ours, struct tfs_arena *arena, struct raft_buffer *out,
                           struct tfs_error *error)
{
    struct raft_configuration configuration;
    struct raft_buffer encoded;
    TFS_TRY(tfs_configuration_to_raft(ours, &configuration, error));
    int result = raft_configuration_encode(&configuration, &encoded);
    raft_configuration_close(&configuration);
    TFS_TRY(tfs_raft_check(result, error));
    *out = (struct raft_buffer){tfs_arena_array(arena, encoded.len, 1), encoded.len};
    if (out->base != NULL)
        memcpy(out->base, encoded.base, encoded.len);
    raft_free(encoded.base);
    return out->base == NULL ? tfs_no_memory(error) : 0;
}

/* The library may be built without assertions, so what it takes for granted is checked here. */
static int validate_entry(const struct tfs_record *entry, uint64_t previous_term,
                          uint64_t current_term, struct tfs_error *error)
{
    if (entry->term == 0 || entry->term < previous_term || entry->term > current_term)
        return tfs_fail(error, EIO, "the term of entry %" PRIu64 " is out of order", entry->index);
    if (entry->index == 1 && entry->kind != TFS_RECORD_CONFIGURATION)
        return tfs_fail(error, EIO, "entry 1 is not a configuration");
    return 0;
}

static int gather_entries(const struct tfs_core_past *past, struct start_entries *entries,
                          struct tfs_error *error)
{
    static const enum raft_entry_type types[] = {
        [TFS_RECORD_COMMAND] = RAFT_COMMAND,
        [TFS_RECORD_BARRIER] = RAFT_BARRIER,
        [TFS_RECORD_CONFIGURATION] = RAFT_CHANGE,
    };
    entries->count = (unsigned)(past->last_index - past->snapshot.index);
    if (entries->count == 0)
        return 0;
    entries->items = raft_calloc(entries->count, sizeof *entries->items);
    entries->batch = dummy_batch();
    if (entries->items == NULL || entries->batch == NULL)
        return tfs_no_memory(error);
    uint64_t term = past->snapshot.term;
    for (unsigned i = 0; i < entries->count; i++) {
        struct tfs_record entry;
        TFS_TRY(past->entry(past->context, past->snapshot.index + 1 + i, &entry, error));
        TFS_TRY(validate_entry(&entry, term, past->term, error));
        term = entry.term;
        entries->items[i] = (struct raft_entry){term, types[entry.kind], .batch = entries->batch};
        if (entry.kind == TFS_RECORD_CONFIGURATION)
            TFS_TRY(encode_for_raft(entry.data, &entries->data, &entries->items[i].buf, error));
    }
    return 0;
}

static int step_start(struct tfs_core *core, const struct tfs_core_past *past,
                      struct start_entries *entries, struct tfs_error *error)
{
    struct raft_snapshot_metadata metadata;
    struct raft_update update;
    struct raft_event event = {
        .type = RAFT_START,
        .start = {past->term, past->voted_for, past->snapshot.index > 0 ? &metadata : NULL,
                  past->snapshot.index + 1, entries->items, entries->count},
    };
    if (event.start.metadata != NULL)
        TFS_TRY(tfs_stamp_to_raft(&past->snapshot, &metadata, error));
    int code = step(core, &event, &update, error);
    /* The library frees the entries if it fails while restoring them, but not in the election. */
    if (code != 0 && core->raft.state == RAFT_FOLLOWER)
        entries->items = entries->batch = NULL;
    TFS_TRY(code);
    /* So there is no term, vote or entry to make durable before the group is used. */
    assert(raft_current_term(&core->raft) == past->term &&
           raft_voted_for(&core->raft) == past->voted_for);
    return 0;
}

int tfs_core_start(struct tfs_core *core, struct tfs_runtime *runtime, uint64_t server_id,
                   const struct tfs_core_past *past, struct tfs_error *error)
{
    if (past->snapshot.term > past->term)
        return tfs_fail(error, EIO, "its snapshot is from a later term than its log");
    struct tfs_raft_address address = tfs_raft_address(server_id);
    TFS_TRY(tfs_raft_check(raft_init(&core->raft, NULL, NULL, server_id, address.text), error));
    core->runtime = runtime;
    core->snapshot_index = past->snapshot.index;
    core->snapshot_term = past->snapshot.term;
    core->persisted_index = core->last_index = past->last_index;
    give_own_seed(core);
    remove_tracer(core);
    raft_set_pre_vote(&core->raft, true);
    raft_set_election_timeout(&core->raft, TFS_ELECTION_MS);
    raft_set_heartbeat_timeout(&core->raft, TFS_HEARTBEAT_MS);
    raft_set_max_inflight_entries(&core->raft, TFS_MAX_MESSAGE_ENTRIES);

    struct start_entries entries = {0};
    int code = gather_entries(past, &entries, error);
    if (code == 0)
        code = step_start(core, past, &entries, error);
    raft_free(entries.items);
    raft_free(entries.batch);
    tfs_arena_destroy(&entries.data);
    return code;
}

void tfs_core_destroy(struct tfs_core *core)
{
    if (core->runtime != NULL)
        raft_close(&core->raft, NULL);
    free(core->outgoing.items);
}

/* The library comes to doubt an idle group's followers, and would hold an entry back from them
 * until the next heartbeat. */
static int step_without_delay(struct tfs_core *core, struct raft_event *event,
                              struct tfs_error *error)
{
    struct raft_update update;
    if (core->committed_index == core->last_index)
        raft_set_heartbeat_timeout(&core->raft, 0);
    int code = step(core, event, &update, error);
    raft_set_heartbeat_timeout(&core->raft, TFS_HEARTBEAT_MS);
    return code;
}

int tfs_core_submit(struct tfs_core *core, struct tfs_record *command, struct tfs_error *error)
{
    struct raft_entry entry = {
        .term = raft_current_term(&core->raft),
        .type = RAFT_COMMAND,
        .buf = {(void *)command->data.data, command->data.size},
        .batch = dummy_batch(),
    };
    if (entry.batch == NULL)
        return tfs_no_memory(error);
    struct raft_event event = {.type = RAFT_SUBMIT, .submit = {&entry, 1}};
    int code = step_without_delay(core, &event, error);
    raft_free(entry.batch);
    TFS_TRY(code);
    command->term = entry.term;
    command->index = core->last_index;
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
    TFS_TRY(step(core, &event, &update, error));
    core->persisted_index = index;
    return 0;
}

/* The commit index can pass what is stored here, and can go back; so the group keeps an applied
 * index of its own. */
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

bool tfs_core_is_due(const struct tfs_core *core, int64_t now_us)
{
    return (raft_time)(now_us / TFS_MILLISECOND_US) >= raft_timeout(&core->raft);
}

int tfs_core_timeout(struct tfs_core *core, struct tfs_error *error)
{
    struct raft_update update;
    return step(core, &(struct raft_event){.type = RAFT_TIMEOUT}, &update, error);
}

/* The library adds a barrier only if it has entries that it does not know to be committed. */
static int begin_with_barrier(struct tfs_core *core, bool added, struct tfs_error *error)
{
    if (!added)
        TFS_TRY(tfs_core_submit(core, &(struct tfs_record){.kind = TFS_RECORD_BARRIER}, error));
    core->barrier_index = core->last_index;
    return 0;
}

int tfs_core_receive(struct tfs_core *core, struct tfs_message message, size_t *new_count,
                     struct tfs_error *error)
{
    *new_count = 0;
    if (!tfs_exchange_admit(core, &message))
        return 0;
    void *batch = message.count > 0 ? dummy_batch() : NULL;
    if (message.count > 0 && batch == NULL)
        return 0; /* as if it were lost */
    struct raft_entry entries[TFS_MAX_MESSAGE_ENTRIES];
    struct raft_message translated = tfs_exchange_to_raft(&message, batch, entries);
    struct raft_event event = {.type = RAFT_RECEIVE, .receive = {&translated}};
    struct raft_update update;
    bool led = core->raft.state == RAFT_LEADER;
    TFS_TRY(step(core, &event, &update, error));
    /* The library has freed the batch unless it hands entries back. */
    bool added = update.flags & RAFT_UPDATE_ENTRIES;
    if (added)
        raft_free(update.entries.batch[0].batch);
    if (!led && core->raft.state == RAFT_LEADER)
        return begin_with_barrier(core, added, error);
    *new_count = added ? update.entries.n : 0;
    return 0;
}

/* The term may have moved on during the install. What a snapshot holds is committed, so it is as
 * true of the present leader's log as of its sender's. */
int tfs_core_installed(struct tfs_core *core, uint64_t sender_id, const struct tfs_stamp *stamp,
                       struct tfs_error *error)
{
    assert(core->raft.state == RAFT_FOLLOWER);
    struct raft_snapshot_metadata metadata;
    TFS_TRY(tfs_stamp_to_raft(stamp, &metadata, error));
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
    core->snapshot_index = core->persisted_index = core->last_index = stamp->index;
    core->snapshot_term = stamp->term;
    event = (struct raft_event){.type = RAFT_PERSISTED_SNAPSHOT,
                                .persisted_snapshot = {metadata, 0, true}};
    return step(core, &event, &update, error);
}

int tfs_core_configured(struct tfs_core *core, const struct tfs_record *entry,
                        struct tfs_error *error)
{
    struct raft_event event = {.type = RAFT_CONFIGURATION, .configuration.index = entry->index};
    struct raft_update update;
    TFS_TRY(tfs_configuration_to_raft(entry->data, &event.configuration.conf, error));
    return step(core, &event, &update, error);
}

int tfs_core_snapshot(struct tfs_core *core, const struct tfs_stamp *stamp, struct tfs_error *error)
{
    if (stamp->index <= core->snapshot_index)
        return 0;
    if (stamp->index > tfs_core_applicable_index(core))
        return tfs_fail(error, EINVAL, "entry %" PRIu64 " is not committed", stamp->index);
    struct raft_event event = {.type = RAFT_SNAPSHOT};
    struct raft_update update;
    TFS_TRY(tfs_stamp_to_raft(stamp, &event.snapshot.metadata, error));
    TFS_TRY(step(core, &event, &update, error));
    core->snapshot_index = stamp->index;
    core->snapshot_term = stamp->term;
    return 0;
}
