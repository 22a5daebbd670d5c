/* A proposal's keys, and the verdict that holds for as long as it has them. */
#include "cluster/replica/proposal.h"

#include "base/order.h"
#include "cluster/replica/condition.h"
#include "cluster/replica/scheduler.h"
#include "column/wide.h"

#include <stdlib.h>
#include <xxhash.h>

void tfs_proposal_withdraw(struct tfs_proposal *proposal)
{
    struct tfs_replica *replica = proposal->replica;
    if (proposal->readied)
        tfs_tablet_end_prepare(replica->tablet, proposal->batch_id);
    if (proposal->wants_keys)
        tfs_locks_release(&replica->locks, &proposal->hold);
    tfs_arena_destroy(&proposal->key_arena);
    tfs_budget_release(proposal->budget, proposal->budget_bytes);
    tfs_staged_release(proposal->staged);
    proposal->keys = (struct tfs_key_set){0};
    proposal->budget_bytes = 0;
    proposal->staged = NULL;
    proposal->wants_keys = proposal->firm = proposal->prepared = false;
    proposal->checked = proposal->readied = false;
}

static int list_keys(struct tfs_proposal *proposal, const struct tfs_batch *rows,
                     struct tfs_error *error)
{
    size_t bytes = rows->rows * sizeof(struct tfs_slice);
    for (size_t row = 0; row < rows->rows; row++)
        bytes += rows->keys[row].size;
    proposal->keys.whole_tablet = !tfs_budget_try(proposal->budget, bytes);
    if (proposal->keys.whole_tablet)
        return 0;
    proposal->budget_bytes = bytes;
    struct tfs_slice *keys = TFS_ARENA_NEW(&proposal->key_arena, struct tfs_slice, rows->rows);
    if (keys == NULL)
        return tfs_no_memory(error);
    /* A wide table is locked by row, as a line may delete or test any cell of its own. */
    const struct tfs_schema *schema = tfs_tablet_schema(proposal->replica->tablet);
    bool by_row = tfs_schema_is_wide(schema);
    tfs_schema_release(schema);
    for (size_t row = 0; row < rows->rows; row++) {
        keys[row] = by_row ? tfs_wide_key_row(rows->keys[row]) : rows->keys[row];
        if (!tfs_arena_keep(&proposal->key_arena, &keys[row]))
            return tfs_no_memory(error);
    }
    qsort(keys, rows->rows, sizeof *keys, tfs_compare_slices);
    proposal->keys.keys = keys;
    proposal->keys.count = rows->rows;
    return 0;
}

/* Gets the batch's rows, or what is staged of it, unless that has been done. */
static int fetch(struct tfs_proposal *proposal, const struct tfs_command *command,
                 struct tfs_batch **rows, struct tfs_error *error)
{
    struct tfs_tablet *tablet = proposal->replica->tablet;
    if (command->kind == TFS_COMMAND_COMMIT)
        return proposal->staged != NULL
                   ? 0
                   : tfs_tablet_staged(tablet, command, &proposal->staged, error);
    if (*rows != NULL)
        return 0;
    const struct tfs_schema *schema = tfs_tablet_schema(tablet);
    int code = tfs_command_rows(command, schema, rows, error);
    tfs_schema_release(schema);
    return code;
}

static int name_keys(struct tfs_proposal *proposal, const struct tfs_command *command, bool whole,
                     struct tfs_batch **rows, struct tfs_error *error)
{
    TFS_TRY(fetch(proposal, command, rows, error));
    proposal->keys = (struct tfs_key_set){.whole_tablet = whole, .staged = proposal->staged};
    return whole || *rows == NULL ? 0 : list_keys(proposal, *rows, error);
}

static bool concerns_every_key(const struct tfs_command *command)
{
    return command->replace || command->expected_version != 0;
}

int tfs_proposal_adopt(struct tfs_proposal *proposal, const struct tfs_command *command,
                       struct tfs_error *error)
{
    /* The log does not say that a batch held the whole tablet, but these are the ones that do. */
    bool whole = concerns_every_key(command) || command->schema.size > 0;
    struct tfs_batch *rows = NULL;
    int code = proposal->wants_keys ? 0 : name_keys(proposal, command, whole, &rows, error);
    tfs_batch_destroy(rows);
    TFS_TRY(code);
    tfs_locks_seize(&proposal->replica->locks, &proposal->hold, proposal->keys);
    proposal->wants_keys = proposal->firm = proposal->prepared = true;
    proposal->decider = command->decider;
    struct tfs_members *servers = &proposal->decider_servers;
    struct tfs_cursor cursor = tfs_cursor_of(command->participants);
    for (servers->count = 0; cursor.left > 0 && servers->count < TFS_MAX_MEMBERS;)
        servers->ids[servers->count++] = tfs_cursor_varint(&cursor);
    return 0;
}

static int join_queue(struct tfs_proposal *proposal, const struct tfs_write_request *request,
                      struct tfs_batch **rows, struct tfs_error *error)
{
    struct tfs_replica *replica = proposal->replica;
    const struct tfs_command *command = &request->command;
    bool bulk = command->kind == TFS_COMMAND_COMMIT;
    tfs_proposal_withdraw(proposal);
    TFS_TRY(
        name_keys(proposal, command, request->whole || concerns_every_key(command), rows, error));
    /* The slow part comes before any key is held, and where `echo` would see the error. */
    if (bulk)
        TFS_TRY(tfs_blocks_sync(tfs_tablet_site(replica->tablet)->blocks, error));
    enum tfs_demand demand =
        command->operation == TFS_DELETE ? TFS_DEMAND_DELETES : TFS_DEMAND_ROWS;
    if (!bulk)
        TFS_TRY(tfs_replica_find_room(
            replica, *rows == NULL || (*rows)->rows == 0 ? TFS_DEMAND_NOTHING : demand,
            command->batch.size, error));
    if (bulk || *rows != NULL || command->replace)
        TFS_TRY(tfs_scheduler_admit(replica->scheduler, replica, bulk, error));
    tfs_locks_request(&replica->locks, &proposal->hold, proposal->keys);
    proposal->wants_keys = true;
    return 0;
}

static int claim_keys(struct tfs_proposal *proposal, const struct tfs_write_request *request,
                      struct tfs_batch **rows, enum tfs_progress *progress, struct tfs_error *error)
{
    struct tfs_replica *replica = proposal->replica;
    const struct tfs_command *command = &request->command;
    bool firm = request->step != TFS_STEP_CHECK;
    uint64_t hash = XXH3_64bits_withSeed(command->batch.data, command->batch.size, command->kind);
    if (hash != proposal->rows_hash && !(firm && proposal->keys.whole_tablet))
        tfs_proposal_withdraw(proposal);
    if (request->whole && !proposal->keys.whole_tablet)
        tfs_proposal_withdraw(proposal);
    proposal->checked &= hash == proposal->rows_hash;
    proposal->rows_hash = hash;

    int64_t wait_us = request->claim == TFS_CLAIM_TRY ? 0 : TFS_WAIT_SLICE_US;
    int64_t until_us = tfs_monotonic_us(replica->runtime) + wait_us;
    enum tfs_grant grant;
    while ((grant = tfs_locks_await(&replica->locks, &proposal->hold, firm, until_us)) ==
           TFS_GRANT_LAPSED)
        TFS_TRY(join_queue(proposal, request, rows, error));
    if (grant == TFS_GRANT_CLOSED)
        return tfs_fail(error, ENOENT, "the table has been dropped or given a new schema");
    if (grant == TFS_GRANTED)
        proposal->firm |= firm;
    else if (request->claim == TFS_CLAIM_TRY)
        *progress = TFS_PROGRESS_LOST;
    else
        *progress = grant == TFS_GRANT_QUEUED ? TFS_PROGRESS_WORKING : TFS_PROGRESS_STALLED;
    return 0;
}

static int judge(struct tfs_proposal *proposal, const struct tfs_write_request *request,
                 struct tfs_batch **rows, struct tfs_error *error)
{
    struct tfs_tablet *tablet = proposal->replica->tablet;
    struct tfs_command command = request->command;
    bool bulk = command.kind == TFS_COMMAND_COMMIT;
    if (proposal->checked || (bulk && (proposal->readied || request->step == TFS_STEP_LOCK)))
        return 0;
    TFS_TRY(fetch(proposal, &command, rows, error));
    TFS_TRY(tfs_condition_check(tablet, request, *rows, proposal->staged, error));
    command.term = proposal->term;
    command.version = 0;
    command.replace |= request->condition == TFS_CONDITION_MATCH_OR_NEW;
    TFS_TRY(bulk ? tfs_tablet_prepare(tablet, &command, error)
                 : tfs_tablet_check(tablet, &command, *rows, error));
    proposal->checked = true;
    proposal->readied |= bulk;
    return 0;
}

int tfs_proposal_take(struct tfs_proposal *proposal, const struct tfs_write_request *request,
                      struct tfs_write_answer *answer, struct tfs_error *error)
{
    if (proposal->prepared)
        return 0;
    struct tfs_batch *rows = NULL;
    int code = claim_keys(proposal, request, &rows, &answer->progress, error);
    if (code == 0 && answer->progress == TFS_PROGRESS_DONE)
        code = tfs_tablet_check_epoch(proposal->replica->tablet, request->command.epoch, error);
    if (code == 0 && answer->progress == TFS_PROGRESS_DONE)
        code = judge(proposal, request, &rows, error);
    tfs_batch_destroy(rows);
    if (code != 0 || answer->progress == TFS_PROGRESS_LOST)
        tfs_proposal_withdraw(proposal);
    return code;
}
