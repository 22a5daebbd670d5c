#include "raftlog/group/core.h"

#include <assert.h>
#include <inttypes.h>

/* Never re-entered, since the library calls nothing back. RAFT_TIMEOUT is for when raft_timeout is
 * due and there is a peer to hear from, so a sole voter has no timer, and costs nothing idle. */
static int step(struct tfs_core *core, struct raft_event *event, struct raft_update *update,
                struct tfs_error *error)
{
    event->time = (raft_time)(tfs_monotonic_us(core->runtime) / TFS_MILLISECOND_US);
    return tfs_raft_check(raft_step(&core->raft, event, update), error);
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
    if (core->raft.state != RAFT_LEADER || core->raft.configuration.n != 1)
        return tfs_fail(error, ENOTSUP, "its configuration names other servers");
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
    core->persisted_index = core->last_index = past->last_index;
    give_own_seed(core);
    remove_tracer(core);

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
    struct raft_update update;
    int code = step(core, &event, &update, error);
    raft_free(entry.batch);
    TFS_TRY(code);
    command->term = entry.term;
    command->index = core->last_index = update.entries.index;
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
    uint64_t committed = raft_commit_index(&core->raft);
    return TFS_MIN(committed, core->persisted_index);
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
    return 0;
}
