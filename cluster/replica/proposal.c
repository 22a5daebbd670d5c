#include "cluster/replica/proposal.h"

#include "cluster/replica/scheduler.h"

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
    /* Before any key is held, and where `echo` would see the error. */
    if (proposal->rows == NULL)
        TFS_TRY(tfs_scheduler_admit(replica->scheduler, replica, false, error));

    struct tfs_arena old = proposal->key_arena;
    proposal->key_arena = (struct tfs_arena){0};
    proposal->keys = (struct tfs_key_set){.whole_tablet = proposal->command.replace};
    proposal->rows = rows;
    int code = list_keys(rows, &proposal->key_arena, &proposal->keys, error);
    if (code == 0)
        code = tfs_locks_acquire(&replica->locks, &proposal->hold, proposal->keys, false, error);
    if (code == 0)
        code = tfs_tablet_check(replica->tablet, &proposal->command, rows, error);
    if (code != 0)
        tfs_proposal_withdraw(proposal);
    tfs_arena_destroy(&old);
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

/* Returns a failure of the log. The batch's own result is in `verdict`. */
static int propose(struct tfs_proposal *proposal, struct tfs_verdict *verdict,
                   struct tfs_error *error)
{
    struct tfs_replica *replica = proposal->replica;
    struct tfs_buffer entry = {0};
    int64_t now_us = tfs_wall_us(replica->runtime);
    proposal->command.version = (uint64_t)TFS_MAX(now_us, 0);
    tfs_command_encode(&entry, &proposal->command, proposal->rows);
    int code = tfs_buffer_check(&entry, error);
    if (code == 0)
        code = tfs_group_propose(replica->group, tfs_buffer_slice(&entry), verdict, error);
    tfs_buffer_destroy(&entry);
    return code;
}

static int commit_small(struct tfs_proposal *proposal, struct tfs_verdict *verdict,
                        struct tfs_error *error)
{
    struct tfs_locks *locks = &proposal->replica->locks;
    /* If the reservation has lapsed, applying the entry finds out whether a rival came between. */
    if (!tfs_locks_confirm(locks, &proposal->hold))
        TFS_TRY(tfs_locks_acquire(locks, &proposal->hold, proposal->keys, true, error));
    proposal->command.kind = TFS_COMMAND_WRITE;
    return propose(proposal, verdict, error);
}

static int commit_bulk(struct tfs_proposal *proposal, struct tfs_verdict *verdict,
                       struct tfs_error *error)
{
    struct tfs_replica *replica = proposal->replica;
    struct tfs_tablet *tablet = replica->tablet;
    proposal->command.kind = TFS_COMMAND_COMMIT;
    TFS_TRY(tfs_staged_seal(proposal->staged, replica->runtime, tfs_tablet_schema(tablet), error));
    /* The slow part comes before any key is held. */
    TFS_TRY(tfs_blocks_sync(tfs_tablet_site(tablet)->blocks, error));
    TFS_TRY(tfs_scheduler_admit(replica->scheduler, replica, true, error));
    struct tfs_key_set keys = {.whole_tablet = proposal->command.replace,
                               .staged = proposal->staged};
    TFS_TRY(tfs_locks_acquire(&replica->locks, &proposal->hold, keys, true, error));
    TFS_TRY(tfs_tablet_prepare(tablet, &proposal->command, proposal->staged, error));
    int code = propose(proposal, verdict, error);
    bool never_logged = code == ENOSPC || code == ENOMEM || code == EFBIG;
    tfs_tablet_end_prepare(tablet, code != 0 && !never_logged);
    return code;
}

int tfs_proposal_commit(struct tfs_proposal *proposal, enum tfs_operation operation, uint64_t lines,
                        uint64_t *version, struct tfs_error *error)
{
    struct tfs_replica *replica = proposal->replica;
    struct tfs_verdict verdict;
    verdict.version = 0;
    proposal->command.operation = operation;
    proposal->command.lines = lines;
    int code = proposal->staged != NULL ? commit_bulk(proposal, &verdict, error)
                                        : commit_small(proposal, &verdict, error);
    tfs_proposal_withdraw(proposal);
    TFS_TRY(code);
    if (verdict.version == 0) {
        *error = verdict.refusal;
        return tfs_error_code(error);
    }
    *version = verdict.version;
    tfs_scheduler_written(replica->scheduler, replica);
    return 0;
}
