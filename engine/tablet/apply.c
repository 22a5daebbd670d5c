/* Applies an entry of the log: its verdict, its version, and the moment that it becomes visible. */
#include "engine/store/edit.h"
#include "engine/tablet/state.h"

#include <inttypes.h>

/* What one entry does. */
struct step {
    struct tfs_slice entry;
    struct tfs_command command;
    struct tfs_command batch; /* the same, or for an outcome the one that was prepared */
    enum {
        COMMITS,
        PREPARES,
        CHANGES_NO_ROW
    } effect;
    uint64_t version;
    uint64_t rows; /* of the tablet, afterwards */
    uint64_t skipped;
    bool took_turn;
};

int tfs_tablet_check_condition(struct tfs_tablet *tablet, const struct tfs_command *command,
                               struct tfs_error *error)
{
    tfs_lock(&tablet->lock);
    uint64_t version = tablet->applied.version;
    bool broken = tablet->broken;
    tfs_unlock(&tablet->lock);
    if (broken)
        return tfs_fail(error, EIO, "the tablet is read-only after a failure; mount it again");
    if (command->epoch != tablet->epoch || command->schema_version != tablet->schema->version)
        return tfs_fail(error, ECANCELED, "the table was altered while the batch was written");
    if (command->expected_version != 0 && version > command->expected_version)
        return tfs_fail(error, ECANCELED,
                        "the table has changed since this process read it, from version %" PRIu64
                        " to %" PRIu64 ": read it again, and then save",
                        command->expected_version, version);
    return 0;
}

static int read_outcome(struct tfs_tablet *tablet, struct step *step, struct tfs_error *error)
{
    step->version = step->command.version;
    if (step->version == 0)
        return 0;
    tfs_lock(&tablet->lock);
    const struct tfs_prepared *prepared =
        tfs_ledger_prepared(&tablet->ledger, step->command.batch_id);
    struct tfs_slice entry =
        prepared == NULL ? (struct tfs_slice){0} : tfs_buffer_slice(&prepared->entry);
    tfs_unlock(&tablet->lock);
    if (entry.size == 0)
        return tfs_fail(error, EIO, "the log commits a batch that was never prepared");
    step->effect = COMMITS;
    return tfs_command_decode(entry, &step->batch, error);
}

static int read_step(struct tfs_tablet *tablet, struct step *step, struct tfs_error *error)
{
    const struct tfs_command *command = &step->command;
    step->effect = CHANGES_NO_ROW;
    TFS_TRY(tfs_command_decode(step->entry, &step->command, error));
    if (command->kind == TFS_COMMAND_OUTCOME)
        return read_outcome(tablet, step, error);
    if (command->kind == TFS_COMMAND_FENCE)
        return 0;
    TFS_TRY(tfs_tablet_check_condition(tablet, command, error));
    bool decided_here = command->decider == 0 || command->decider == tablet->site.tablet_id;
    step->batch = *command;
    step->effect = decided_here ? COMMITS : PREPARES;
    step->version = TFS_MAX(command->version, tablet->ledger.clock + 1);
    return 0;
}

static int make_changes(struct tfs_tablet *tablet, struct step *step, struct tfs_error *error)
{
    const struct tfs_command *batch = &step->batch;
    bool small = batch->kind == TFS_COMMAND_WRITE;
    if (step->effect == PREPARES && small)
        return tfs_tablet_apply_write(tablet, batch, 0, NULL, &step->skipped, error);
    if (step->effect != CHANGES_NO_ROW && !small)
        step->skipped = tablet->resolution.skipped;
    if (step->effect != COMMITS)
        return 0;
    step->rows = batch->replace ? 0 : tablet->applied.rows;
    if (small)
        TFS_TRY(tfs_tablet_apply_write(tablet, batch, step->version, &step->rows, &step->skipped,
                                       error));
    else
        TFS_TRY(tfs_tablet_apply_commit(tablet, batch, step->version, &step->rows, error));
    /* A batch is listed once, by the tablet that decided it. */
    if (step->command.kind == TFS_COMMAND_OUTCOME)
        return 0;
    return tfs_commits_add(tablet->stores[TFS_COMMIT_STORE], batch, step->version, error);
}

/* With `lock` held. */
static int record(struct tfs_tablet *tablet, const struct step *step, struct tfs_error *error)
{
    const struct tfs_command *command = &step->command;
    struct tfs_ledger *ledger = &tablet->ledger;
    ledger->clock = TFS_MAX(ledger->clock, step->version);
    if (step->effect == COMMITS) {
        /* Others may have committed above a prepared batch while it waited. */
        tablet->applied.version = TFS_MAX(tablet->applied.version, step->version);
        tablet->applied.rows = step->rows;
    }
    if (command->kind == TFS_COMMAND_FENCE) {
        ledger->bound = TFS_MAX(ledger->bound, command->version);
    } else if (command->kind == TFS_COMMAND_OUTCOME) {
        tfs_ledger_forget(ledger, command->batch_id);
        tfs_wake_all(&tablet->lock);
    } else if (step->effect == PREPARES) {
        return tfs_ledger_prepare(ledger, command->batch_id, command->decider, step->version,
                                  step->entry, error);
    } else if (command->decider != 0) {
        struct tfs_decision decision = {command->batch_id, step->version};
        return TFS_PUSH(&ledger->decisions, decision, error);
    }
    return 0;
}

/* `step` is NULL for an entry that was refused. */
static int publish(struct tfs_tablet *tablet, const struct step *step, uint64_t index,
                   struct tfs_slice stamp, struct tfs_error *error)
{
    struct tfs_checkpoint *applied = &tablet->applied;
    tfs_lock(&tablet->lock);
    applied->index = index;
    applied->stamp.size = 0;
    tfs_buffer_put(&applied->stamp, stamp.data, stamp.size);
    int code = tfs_buffer_check(&applied->stamp, error);
    if (code == 0 && step != NULL)
        code = record(tablet, step, error);
    tfs_unlock(&tablet->lock);
    return code;
}

int tfs_tablet_apply(struct tfs_tablet *tablet, uint64_t index, struct tfs_slice stamp,
                     struct tfs_slice entry, struct tfs_verdict *verdict, struct tfs_error *error)
{
    struct step step = {.entry = entry};
    int code = read_step(tablet, &step, error);
    bool bulk = code == 0 && step.effect == COMMITS && step.batch.kind == TFS_COMMAND_COMMIT;
    if (bulk)
        code = tfs_tablet_ready_commit(tablet, &step.batch, &step.took_turn, error);

    tfs_lock(&tablet->applying);
    if (code == 0)
        code = make_changes(tablet, &step, error);
    if (tfs_is_refusal(code) && (bulk || step.command.kind == TFS_COMMAND_OUTCOME)) {
        /* The writer may have been told that it committed, so it must not vanish as a refusal. */
        error->code = EIO;
        code = tfs_context(error, "a committed batch no longer applies");
    }
    verdict->version = code == 0 ? step.version : 0;
    verdict->skipped = step.skipped;
    if (tfs_is_refusal(code)) {
        verdict->refusal = *error;
        code = publish(tablet, NULL, index, stamp, error);
    } else if (code == 0) {
        code = publish(tablet, &step, index, stamp, error);
    }
    if (code != 0)
        tfs_tablet_break(tablet);
    tfs_unlock(&tablet->applying);
    if (step.took_turn)
        tfs_tablet_end_prepare(tablet);
    return code;
}
