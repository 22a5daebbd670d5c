#include "cluster/replica/proposal.h"

#include "cluster/replica/scheduler.h"

#include <inttypes.h>
#include <stdlib.h>

struct tfs_proposal {
    struct tfs_replica *replica;
    struct tfs_command command;
    struct tfs_hold hold;
    const struct tfs_batch *rows;
    struct tfs_arena key_arena; /* for `keys`, which rivals read */
    struct tfs_key_set keys;
    struct tfs_monitor staging; /* guards `staged` until the commit */
    struct tfs_staged *staged;
    bool has_turn; /* from tfs_tablet_prepare */
    bool prepared;
    uint64_t skipped;
};

int tfs_proposal_create(struct tfs_replica *replica, const struct tfs_command *command,
                        struct tfs_proposal **out, struct tfs_error *error)
{
    struct tfs_proposal *proposal = calloc(1, sizeof *proposal);
    if (proposal == NULL)
        return tfs_no_memory(error);
    proposal->replica = tfs_replica_retain(replica);
    proposal->command = *command;
    tfs_monitor_init(&proposal->staging, replica->runtime->env);
    *out = proposal;
    return 0;
}

void tfs_proposal_withdraw(struct tfs_proposal *proposal)
{
    tfs_locks_release(&proposal->replica->locks, &proposal->hold);
    tfs_arena_destroy(&proposal->key_arena);
    proposal->keys = (struct tfs_key_set){0};
    proposal->rows = NULL;
}

void tfs_proposal_destroy(struct tfs_proposal *proposal)
{
    if (proposal == NULL)
        return;
    tfs_proposal_withdraw(proposal);
    tfs_staged_release(proposal->staged);
    tfs_replica_release(proposal->replica);
    free(proposal);
}

static int compare_keys(const void *a, const void *b)
{
    return tfs_slice_compare(*(const struct tfs_slice *)a, *(const struct tfs_slice *)b);
}

static int list_keys(const struct tfs_batch *rows, struct tfs_arena *arena, struct tfs_key_set *set,
                     struct tfs_error *error)
{
    if (rows == NULL || set->whole_tablet)
        return 0;
    struct tfs_slice *keys = TFS_ARENA_NEW(arena, struct tfs_slice, rows->rows);
    if (keys == NULL)
        return tfs_no_memory(error);
    for (size_t row = 0; row < rows->rows; row++) {
        keys[row] = rows->keys[row];
        if (!tfs_arena_keep(arena, &keys[row]))
            return tfs_no_memory(error);
    }
    qsort(keys, rows->rows, sizeof *keys, compare_keys);
    set->keys = keys;
    set->count = rows->rows;
    return 0;
}

int tfs_proposal_check(struct tfs_proposal *proposal, const struct tfs_batch *rows,
                       struct tfs_error *error)
{
    struct tfs_replica *replica = proposal->replica;
    tfs_proposal_withdraw(proposal);
    /* Before any key is held, and where `echo` would see the error. */
    TFS_TRY(tfs_scheduler_admit(replica->scheduler, replica, false, error));
    proposal->keys.whole_tablet = proposal->command.replace;
    proposal->rows = rows;
    int code = list_keys(rows, &proposal->key_arena, &proposal->keys, error);
    if (code == 0)
        code = tfs_locks_acquire(&replica->locks, &proposal->hold, proposal->keys, false, error);
    if (code == 0)
        code = tfs_tablet_check(replica->tablet, &proposal->command, rows, error);
    if (code != 0)
        tfs_proposal_withdraw(proposal);
    return code;
}

int tfs_proposal_stage(struct tfs_proposal *proposal, const struct tfs_rowset_image *image,
                       uint64_t number, enum tfs_operation operation, struct tfs_error *error)
{
    struct tfs_site *site = tfs_tablet_site(proposal->replica->tablet);
    struct tfs_staged_group group = {.number = number, .operation = operation};
    TFS_TRY(tfs_rowset_image_store(image, site, tfs_site_new_id(site), &group.rowset, error));
    tfs_lock(&proposal->staging);
    int code = 0;
    if (proposal->staged == NULL)
        code = tfs_staged_create(proposal->command.batch_id, &proposal->staged, error);
    if (code == 0)
        code = tfs_staged_add(proposal->staged, group, error);
    else
        tfs_rowset_release(group.rowset);
    tfs_unlock(&proposal->staging);
    return code;
}

uint64_t tfs_proposal_tablet(const struct tfs_proposal *proposal)
{
    return proposal->replica->id;
}

uint64_t tfs_proposal_skipped(const struct tfs_proposal *proposal)
{
    return proposal->skipped;
}

bool tfs_proposal_is_bulk(const struct tfs_proposal *proposal)
{
    return proposal->staged != NULL;
}

bool tfs_proposal_has_rows(const struct tfs_proposal *proposal)
{
    return proposal->staged != NULL || proposal->rows != NULL;
}

int tfs_proposal_lock(struct tfs_proposal *proposal, struct tfs_error *error)
{
    struct tfs_replica *replica = proposal->replica;
    struct tfs_tablet *tablet = replica->tablet;
    proposal->command.kind = proposal->staged != NULL ? TFS_COMMAND_COMMIT : TFS_COMMAND_WRITE;
    proposal->keys.whole_tablet = proposal->command.replace;
    proposal->keys.staged = proposal->staged;
    if (proposal->staged != NULL) {
        TFS_TRY(
            tfs_staged_seal(proposal->staged, replica->runtime, tfs_tablet_schema(tablet), error));
        /* The slow part comes before any key is held. */
        TFS_TRY(tfs_blocks_sync(tfs_tablet_site(tablet)->blocks, error));
        TFS_TRY(tfs_scheduler_admit(replica->scheduler, replica, true, error));
    } else if (tfs_locks_confirm(&replica->locks, &proposal->hold)) {
        return 0;
    }
    /* If a reservation has lapsed, applying the entry finds out whether a rival came between. */
    return tfs_locks_acquire(&replica->locks, &proposal->hold, proposal->keys, true, error);
}

int tfs_proposal_ready(struct tfs_proposal *proposal, struct tfs_error *error)
{
    if (proposal->staged == NULL)
        return 0;
    TFS_TRY(
        tfs_tablet_prepare(proposal->replica->tablet, &proposal->command, proposal->staged, error));
    proposal->has_turn = true;
    return 0;
}

int tfs_proposal_log(struct tfs_proposal *proposal, const struct tfs_ballot *ballot,
                     uint64_t *version, struct tfs_error *error)
{
    struct tfs_replica *replica = proposal->replica;
    struct tfs_command *command = &proposal->command;
    /* A batch's time is above the table's version when it began, whatever the clock says. */
    uint64_t earliest = TFS_MAX(ballot->earliest_version, command->batch_id.time_us);
    int64_t now_us = tfs_wall_us(replica->runtime);
    struct tfs_passage passage;
    tfs_fence_enter(&replica->fence, &passage, (uint64_t)TFS_MAX(now_us, (int64_t)earliest));
    command->version = passage.version;
    command->decider = ballot->decider;
    command->operation = ballot->operation;
    command->lines = ballot->lines;
    struct tfs_verdict verdict;
    int code = tfs_replica_propose(replica, command, proposal->rows, &verdict, error);
    if (code == EIO)
        tfs_tablet_break(replica->tablet);
    tfs_fence_leave(&replica->fence, &passage);
    TFS_TRY(code);
    if (verdict.version == 0) {
        *error = verdict.refusal;
        return tfs_error_code(error);
    }
    *version = verdict.version;
    proposal->skipped = verdict.skipped;
    proposal->prepared = ballot->decider != 0 && ballot->decider != replica->id;
    return 0;
}

bool tfs_proposal_end(struct tfs_proposal *proposal, uint64_t version, bool in_doubt)
{
    struct tfs_replica *replica = proposal->replica;
    struct tfs_error error;
    bool stuck = proposal->prepared && in_doubt;
    if (proposal->prepared && !in_doubt &&
        tfs_replica_settle(replica, proposal->command.batch_id, version, &error) != 0) {
        tfs_log(replica->runtime, TFS_LOG_ERROR,
                "tablet %" PRIu64 " needs a new mount to finish a committed batch: %s", replica->id,
                error.message);
        stuck = true;
    }
    if (stuck)
        tfs_tablet_break(replica->tablet);
    if (proposal->has_turn)
        tfs_tablet_end_prepare(replica->tablet);
    proposal->prepared = proposal->has_turn = false;
    tfs_proposal_withdraw(proposal);
    if (version != 0)
        tfs_scheduler_written(replica->scheduler, replica);
    return !stuck;
}

void tfs_proposal_forget_decision(struct tfs_proposal *proposal)
{
    tfs_tablet_forget(proposal->replica->tablet, proposal->command.batch_id);
}
