/* Applies an entry of the log: its verdict, its version, and the moment that it becomes visible. */
#include "engine/tablet/state.h"

#include "column/wide.h"

#include <inttypes.h>

/* What one entry does. */
struct step {
    struct tfs_slice entry;
    struct tfs_command command;
    struct tfs_command batch; /* the same, or for an outcome the one that was prepared */
    enum {
        LEAVES_BATCH, /* it has none, repeats an earlier entry, or stages a piece */
        PREPARES,
        COMMITS,
        REFUSES
    } effect;
    struct tfs_verdict *verdict;
    uint64_t rows;                 /* of the tablet, afterwards */
    struct tfs_resolved *resolved; /* of a bulk batch; the turn is held with it */
};

/* Rows can be converted to a later schema, but a replace cannot reach tablets that it never knew.
 */
static bool knows_enough(const struct tfs_command *command, const struct tfs_schema *schema)
{
    uint32_t least = command->schema.size > 0 ? schema->version
                     : command->replace || command->expected_version != 0
                         ? schema->past.range_added_in
                         : 0;
    return least <= command->schema_version && command->schema_version <= schema->version;
}

int tfs_tablet_check_epoch(struct tfs_tablet *tablet, uint64_t epoch, struct tfs_error *error)
{
    tfs_lock(&tablet->lock);
    bool same = tablet->epoch == epoch;
    tfs_unlock(&tablet->lock);
    return same
               ? 0
               : tfs_fail(error, TFS_SPLIT, "tablet %" PRIu64 " has split", tablet->site.tablet_id);
}

int tfs_tablet_check_condition(struct tfs_tablet *tablet, const struct tfs_command *command,
                               struct tfs_error *error)
{
    tfs_lock(&tablet->lock);
    uint64_t version = tablet->applied.version;
    bool broken = tablet->broken;
    bool knows_table = knows_enough(command, tablet->applied.schema);
    tfs_unlock(&tablet->lock);
    if (broken)
        return tfs_fail(error, EIO, "the tablet is read-only after a failure; mount it again");
    TFS_TRY(tfs_tablet_check_epoch(tablet, command->epoch, error));
    if (!knows_table)
        return tfs_fail(error, ECANCELED, "the table was altered while the batch was written");
    if (command->expected_version != 0 && version > command->expected_version)
        return tfs_fail(error, ECANCELED,
                        "the table has changed since this process read it, from version %" PRIu64
                        " to %" PRIu64 ": read it again, and then save",
                        command->expected_version, version);
    return 0;
}

struct tfs_edit_rules tfs_tablet_rules(struct tfs_tablet *tablet, const struct tfs_command *command)
{
    uint64_t time_us = command->version != 0 ? command->version : tfs_tablet_time(tablet);
    return (struct tfs_edit_rules){command->replace, command->ignore,
                                   command->operation == TFS_UPSERT, tfs_expiry_time(time_us)};
}

uint64_t tfs_tablet_time(struct tfs_tablet *tablet)
{
    uint64_t now_us = (uint64_t)TFS_MAX(tfs_wall_us(tablet->site.runtime), 0);
    tfs_lock(&tablet->lock);
    now_us = TFS_MAX(now_us, tablet->ledger.clock);
    tfs_unlock(&tablet->lock);
    return tfs_expiry_time(now_us);
}

static int refuse_aborted(struct tfs_error *error)
{
    return tfs_fail(error, ECANCELED,
                    "the batch was aborted, because it failed in another tablet or its writer fell "
                    "silent; write it again");
}

static int read_outcome(struct tfs_tablet *tablet, struct step *step, bool known,
                        struct tfs_error *error)
{
    const struct tfs_command *command = &step->command;
    struct tfs_verdict *verdict = step->verdict;
    if (known && !verdict->prepared)
        return 0;
    verdict->prepared = false;
    verdict->version = command->version;
    if (command->version == 0)
        return refuse_aborted(error);
    tfs_lock(&tablet->lock);
    const struct tfs_promise *prepared =
        tfs_promises_find(&tablet->ledger.prepared, command->batch_id);
    struct tfs_slice entry =
        prepared == NULL ? (struct tfs_slice){0} : tfs_buffer_slice(&prepared->bytes);
    uint64_t proposed = prepared == NULL ? 0 : prepared->version;
    tfs_unlock(&tablet->lock);
    if (entry.size == 0)
        return 0;
    step->effect = COMMITS;
    TFS_TRY(tfs_command_decode(entry, &step->batch, error));
    /* Its cells are judged at the same time as when it was prepared. */
    step->batch.version = proposed;
    return 0;
}

static int read_step(struct tfs_tablet *tablet, struct step *step, struct tfs_error *error)
{
    const struct tfs_command *command = &step->command;
    if (command->kind == TFS_COMMAND_FENCE || command->kind == TFS_COMMAND_ADVANCE)
        return 0;
    bool has_rows = command->kind == TFS_COMMAND_WRITE || command->kind == TFS_COMMAND_COMMIT;
    bool known =
        tfs_tablet_recall(tablet, command->batch_id, has_rows ? command->since : 0, step->verdict);
    if (command->kind == TFS_COMMAND_OUTCOME)
        return read_outcome(tablet, step, known, error);
    if (known)
        return 0;
    if (command->kind == TFS_COMMAND_ABORT)
        return refuse_aborted(error);
    if (command->kind == TFS_COMMAND_STAGE && command->epoch != 0)
        TFS_TRY(tfs_tablet_check_epoch(tablet, command->epoch, error));
    if (command->kind == TFS_COMMAND_STAGE)
        return tfs_tablet_add_piece(tablet, command->batch_id, command->batch, true, error);

    TFS_TRY(tfs_tablet_check_condition(tablet, command, error));
    bool decided_here = command->decider == 0 || command->decider == tablet->site.tablet_id;
    step->batch = *command;
    step->effect = decided_here ? COMMITS : PREPARES;
    step->verdict->prepared = !decided_here;
    step->verdict->version = TFS_MAX(command->version, tablet->ledger.clock + 1);
    step->batch.version = step->verdict->version;
    return 0;
}

static int make_changes(struct tfs_tablet *tablet, struct step *step, struct tfs_error *error)
{
    const struct tfs_command *batch = &step->batch;
    uint64_t version = step->verdict->version;
    uint64_t *skipped = &step->verdict->skipped;
    if (step->resolved != NULL)
        *skipped = step->resolved->resolution.skipped;
    else if (step->effect == PREPARES)
        return tfs_tablet_apply_write(tablet, batch, 0, NULL, skipped, error);
    if (step->effect != COMMITS)
        return 0;
    step->rows = batch->replace ? 0 : tablet->applied.rows;
    if (batch->schema.size > 0)
        TFS_TRY(tfs_tablet_apply_alter(tablet, batch->schema, version, &step->rows, error));
    else if (step->resolved == NULL)
        TFS_TRY(tfs_tablet_apply_write(tablet, batch, version, &step->rows, skipped, error));
    else
        TFS_TRY(tfs_tablet_apply_commit(tablet, step->resolved, batch->replace, version,
                                        &step->rows, error));
    /* A batch is listed once, by the tablet that decided it. No tablet decides an ALTER. */
    if (step->command.kind == TFS_COMMAND_OUTCOME && batch->schema.size == 0)
        return 0;
    return tfs_commits_add(tablet->stores[TFS_COMMIT_STORE], batch, version, error);
}

/* These two run with `lock`. */

static int record_batch(struct tfs_tablet *tablet, const struct step *step, struct tfs_error *error)
{
    const struct tfs_command *command = &step->command;
    const struct tfs_verdict *verdict = step->verdict;
    struct tfs_ledger *ledger = &tablet->ledger;
    ledger->clock = TFS_MAX(ledger->clock + 1, verdict->version);
    struct tfs_promise promise = {command->batch_id, verdict->version, verdict->skipped, {0}};
    if (step->effect == PREPARES)
        return tfs_promises_add(&ledger->prepared, promise, step->entry, error);

    if (step->effect == COMMITS) {
        /* Others may have committed above a prepared batch while it waited. */
        tablet->applied.version = TFS_MAX(tablet->applied.version, verdict->version);
        tablet->applied.rows = step->rows;
        if (command->kind != TFS_COMMAND_OUTCOME && command->decider != 0)
            TFS_TRY(tfs_promises_add(&ledger->decisions, promise, command->participants, error));
    }
    tfs_promises_remove(&ledger->prepared, command->batch_id);
    tfs_tablet_drop_staging(tablet, command->batch_id);
    struct tfs_result result = {command->batch_id, ledger->clock, verdict->version,
                                .skipped = verdict->skipped};
    return tfs_results_add(&ledger->results, result,
                           step->effect == REFUSES ? &verdict->refusal : NULL, error);
}

static int record(struct tfs_tablet *tablet, const struct step *step, struct tfs_error *error)
{
    const struct tfs_command *command = &step->command;
    struct tfs_ledger *ledger = &tablet->ledger;
    for (struct tfs_cursor ids = tfs_cursor_of(command->forget); ids.left > 0;)
        tfs_promises_remove(&ledger->decisions, tfs_batch_id_get(&ids));
    if (command->kind == TFS_COMMAND_FENCE)
        ledger->bound = TFS_MAX(ledger->bound, command->version);
    if (command->kind == TFS_COMMAND_ADVANCE)
        ledger->clock = TFS_MAX(ledger->clock, command->version);
    tablet->lacks_room = false;
    if (tablet->awaiting > 0)
        tfs_wake_all(&tablet->lock);
    return step->effect == LEAVES_BATCH ? 0 : record_batch(tablet, step, error);
}

static int publish(struct tfs_tablet *tablet, const struct step *step, uint64_t index,
                   struct tfs_slice stamp, struct tfs_error *error)
{
    struct tfs_checkpoint *applied = &tablet->applied;
    tfs_lock(&tablet->lock);
    applied->index = index;
    applied->stamp.size = 0;
    tfs_buffer_put(&applied->stamp, stamp.data, stamp.size);
    int code = tfs_buffer_check(&applied->stamp, error);
    if (code == 0)
        code = record(tablet, step, error);
    tfs_unlock(&tablet->lock);
    return code;
}

static int take_refusal(struct step *step, struct tfs_error *error)
{
    if (step->command.kind == TFS_COMMAND_OUTCOME && step->effect == COMMITS) {
        /* The writer may have been told that it committed, so it must not vanish as a refusal. */
        error->code = EIO;
        return tfs_context(error, "a committed batch no longer applies");
    }
    /* A bulk batch that is not let in begins again under the same id. */
    step->effect = step->command.kind == TFS_COMMAND_STAGE && error->code == TFS_SPLIT
                       ? LEAVES_BATCH
                       : REFUSES;
    *step->verdict = (struct tfs_verdict){.refusal = *error};
    return 0;
}

int tfs_tablet_apply(struct tfs_tablet *tablet, uint64_t index, struct tfs_slice stamp,
                     struct tfs_slice entry, struct tfs_verdict *verdict, struct tfs_error *error)
{
    struct step step = {.entry = entry, .verdict = verdict};
    *verdict = (struct tfs_verdict){0};
    int code = tfs_command_decode(entry, &step.command, error);
    if (code == 0)
        code = read_step(tablet, &step, error);
    if (code == 0 && step.batch.kind == TFS_COMMAND_COMMIT)
        code = tfs_tablet_begin_bulk(tablet, &step.batch, &step.resolved, error);
    /* All that needs the disk is behind us, and has changed nothing that the log decides. */
    if (code == ENOSPC)
        return code;

    tfs_lock(&tablet->applying);
    if (code == 0)
        code = make_changes(tablet, &step, error);
    if (tfs_is_refusal(code))
        code = take_refusal(&step, error);
    if (code == 0)
        code = publish(tablet, &step, index, stamp, error);
    if (code != 0)
        tfs_tablet_break(tablet);
    tfs_unlock(&tablet->applying);
    if (step.resolved != NULL)
        tfs_tablet_end_bulk(tablet, step.resolved, step.effect == PREPARES);
    return code;
}
