#include "cluster/replica/proposal.h"

#include "cluster/replica/scheduler.h"
#include "engine/bulk/piece.h"

#include <inttypes.h>
#include <stdlib.h>

struct tfs_proposal {
    struct tfs_replica *replica;
    struct tfs_command command;
    struct tfs_hold hold;
    const struct tfs_batch *rows;
    struct tfs_arena key_arena; /* for `keys`, which rivals read */
    struct tfs_key_set keys;
    atomic_uint_least64_t pieces;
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
    tfs_tablet_unstage(proposal->replica->tablet, proposal->command.batch_id);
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
    struct tfs_buffer piece = {0};
    int code = 0;
    for (size_t i = 0; code == 0 && i < tfs_image_piece_count(image); i++) {
        piece.size = 0;
        tfs_image_piece_encode(&piece, image, number, operation, i);
        code = tfs_buffer_check(&piece, error);
        if (code == 0)
            code = tfs_replica_stage(proposal->replica, proposal->command.batch_id,
                                     tfs_buffer_slice(&piece), TFS_NO_DEADLINE, error);
        proposal->pieces++;
    }
    tfs_buffer_destroy(&piece);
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
    return proposal->pieces > 0;
}

bool tfs_proposal_has_rows(const struct tfs_proposal *proposal)
{
    return proposal->pieces > 0 || proposal->rows != NULL;
}

int tfs_proposal_lock(struct tfs_proposal *proposal, struct tfs_error *error)
{
    struct tfs_replica *replica = proposal->replica;
    struct tfs_tablet *tablet = replica->tablet;
    proposal->command.pieces = proposal->pieces;
    if (proposal->pieces > 0)
        TFS_TRY(tfs_tablet_staged(tablet, &proposal->command, &proposal->staged, error));
    proposal->command.kind = proposal->staged != NULL ? TFS_COMMAND_COMMIT : TFS_COMMAND_WRITE;
    proposal->keys.whole_tablet = proposal->command.replace;
    proposal->keys.staged = proposal->staged;
    if (proposal->staged != NULL) {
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
    TFS_TRY(tfs_tablet_prepare(proposal->replica->tablet, &proposal->command, error));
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
    int code =
        tfs_replica_propose(replica, command, proposal->rows, TFS_NO_DEADLINE, &verdict, error);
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
        tfs_tablet_end_prepare(replica->tablet, proposal->command.batch_id);
    proposal->prepared = proposal->has_turn = false;
    tfs_proposal_withdraw(proposal);
    return !stuck;
}

void tfs_proposal_forget_decision(struct tfs_proposal *proposal)
{
    tfs_tablet_forget(proposal->replica->tablet, proposal->command.batch_id);
}
