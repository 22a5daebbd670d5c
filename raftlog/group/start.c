/* From what is on disk to a running core. */
#include "raftlog/group/core.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    START_MS = 1000 * TFS_ELECTION_MS /* so that a time of 0 is long ago */
};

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

static int gather_entries(struct tfs_core *core, const struct tfs_core_past *past,
                          struct start_entries *entries, struct tfs_error *error)
{
    entries->count = (unsigned)(past->last_index - past->snapshot.index);
    if (entries->count == 0)
        return 0;
    entries->items = raft_calloc(entries->count, sizeof *entries->items);
    entries->batch = tfs_core_dummy_batch();
    if (entries->items == NULL || entries->batch == NULL)
        return tfs_no_memory(error);
    uint64_t term = past->snapshot.term;
    for (unsigned i = 0; i < entries->count; i++) {
        struct tfs_record entry;
        TFS_TRY(past->entry(past->context, past->snapshot.index + 1 + i, &entry, error));
        TFS_TRY(validate_entry(&entry, term, past->term, error));
        term = entry.term;
        entries->items[i] = (struct raft_entry){.term = term, .batch = entries->batch};
        TFS_TRY(tfs_core_describe(core, &entry, &entries->data, &entries->items[i], error));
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
        TFS_TRY(tfs_core_translate_stamp(core, &past->snapshot, &metadata, error));
    int code = tfs_core_step(core, &event, &update, error);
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
    core->now_ms = START_MS;
    core->floor_index = core->snapshot_index = past->snapshot.index;
    core->snapshot_term = past->snapshot.term;
    core->persisted_index = core->last_index = past->last_index;
    give_own_seed(core);
    remove_tracer(core);
    raft_set_pre_vote(&core->raft, true);
    raft_set_election_timeout(&core->raft, TFS_ELECTION_MS);
    raft_set_heartbeat_timeout(&core->raft, TFS_HEARTBEAT_MS);
    raft_set_install_snapshot_timeout(&core->raft, 2 * TFS_ELECTION_MS);
    /* It only probes, and peers/replicate.c sends the entries. */
    raft_set_max_inflight_entries(&core->raft, 0);

    struct start_entries entries = {0};
    int code = gather_entries(core, past, &entries, error);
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
