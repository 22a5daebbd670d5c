/* What must change no row: flushes, compactions, clocks, restarts and failures. */
#include "unit/cluster/support/run.h"

static const char *const kind_names[TFS_COMPACTION_KINDS] = {"nothing", "expire", "merge", "fold",
                                                             "combine"};

static void expect_success(const struct run *run, int code, const struct tfs_error *error)
{
    if (code != 0 && !run_disk_failed(run))
        fail_msg("with a sound disk: %s", error->message);
}

void run_flush(struct run *run)
{
    struct tfs_error error;
    run_invite_intruder(run, "flush");
    expect_success(run, tfs_tablet_flush(run->rig->replica->tablet, true, &error), &error);
    run_dismiss_intruder(run);
    run_note(run, "upkeep", "flush");
}

void run_scored_step(struct run *run)
{
    static const char *const urgencies[] = {"while busy", "while idle", "on request"};
    struct tfs_error error;
    enum tfs_urgency urgency = (enum tfs_urgency)unit_below(&run->seed, TFS_COUNT(urgencies));
    enum tfs_compaction_kind kind = TFS_COMPACT_NOTHING;
    run_invite_intruder(run, "scored step");
    int code = tfs_tablet_compact(run->rig->replica->tablet, urgency, true, &kind, &error);
    expect_success(run, code, &error);
    run_dismiss_intruder(run);
    if (code != 0 || kind == TFS_COMPACT_NOTHING)
        return;
    run_note(run, "scored step", kind_names[kind]);
    run_note(run, "scored step", urgencies[urgency]);
}

struct whim {
    struct run *run;
    enum tfs_compaction_kind kind;
};

/* Whether the rowset is an input of the step, which this then describes. */
static bool joins(uint64_t *seed, const struct tfs_rowset *rowset, struct tfs_compaction *step)
{
    if (step->kind == TFS_COMPACT_MERGE)
        return draw_one_in(seed, 2);
    if (step->inputs.count > 0)
        return false;
    if (step->kind == TFS_COMPACT_FOLD)
        return rowset->parts[TFS_PART_REDO].count > 0;
    step->part_kind = draw_one_in(seed, 2) ? TFS_PART_UNDO : TFS_PART_REDO;
    size_t files = rowset->parts[step->part_kind].count;
    if (files < 2)
        return false;
    step->part_count = 2 + unit_below(seed, files - 1);
    step->first_part = unit_below(seed, files - step->part_count + 1);
    return true;
}

/* On so few rows the scores merge everything at once. On many they may choose any of these. */
static int choose_anything(void *context, const struct tfs_layout *layout,
                           const struct tfs_horizon *horizon, struct tfs_compaction *step,
                           struct tfs_error *error)
{
    const struct whim *whim = context;
    uint64_t *seed = &whim->run->seed;
    const tfs_rowsets *rowsets = &layout->rowsets;
    if (horizon->min_key.size > 0 || rowsets->count == 0)
        return 0; /* the list of commits is left to the scores */
    step->kind = whim->kind;
    size_t first = unit_below(seed, rowsets->count);
    for (size_t i = 0; i < rowsets->count; i++) {
        struct tfs_rowset *rowset = rowsets->items[(first + i) % rowsets->count];
        if (rowset->retired == TFS_LATEST && joins(seed, rowset, step))
            TFS_TRY(tfs_rowsets_take(&step->inputs, tfs_rowset_retain(rowset), error));
    }
    step->score = (double)step->inputs.count;
    return 0;
}

void run_arbitrary_step(struct run *run)
{
    struct tfs_error error;
    struct whim whim = {run,
                        (enum tfs_compaction_kind)(TFS_COMPACT_MERGE + unit_below(&run->seed, 3))};
    enum tfs_compaction_kind kind = TFS_COMPACT_NOTHING;
    run_invite_intruder(run, kind_names[whim.kind]);
    int code =
        tfs_tablet_compact_by(run->rig->replica->tablet,
                              (struct tfs_chooser){choose_anything, &whim}, true, &kind, &error);
    expect_success(run, code, &error);
    run_dismiss_intruder(run);
    if (code == 0 && kind != TFS_COMPACT_NOTHING)
        run_note(run, "arbitrary step", kind_names[kind]);
}

void run_upkeep_on_request(struct run *run)
{
    struct tfs_error error;
    int code = tfs_client_upkeep(run->rig->client, run->rig->table, TFS_UPKEEP_COMPACT, &error);
    expect_success(run, code, &error);
    run_note(run, "upkeep", "compact all");
    /* Few pages can be measured at any other time. */
    if (!run->failing)
        run_check_plans(run);
}

void run_pile_up_redo(struct run *run)
{
    enum {
        SCORED_STEPS = 8
    };
    run_upkeep_on_request(run);
    run->only_updates = true;
    for (uint64_t left = draw_size(&run->seed, 6); left > 0; left--) {
        (draw_one_in(&run->seed, 4) ? run_staged_batch : run_small_batch)(run);
        run_flush(run);
        run_check_plans(run);
    }
    run->only_updates = false;
    for (size_t step = 0; step < SCORED_STEPS; step++)
        run_scored_step(run);
}

void run_split(struct run *run)
{
    enum {
        MANY_TABLETS = 4
    };
    struct tfs_error error;
    size_t before = rig_tablet_count(run->rig);
    if (before < MANY_TABLETS)
        expect_success(
            run, tfs_client_upkeep(run->rig->client, run->rig->table, TFS_UPKEEP_SPLIT, &error),
            &error);
    size_t after = rig_tablet_count(run->rig);
    if (run_disk_failed(run))
        run_note(run, "failure", "in a split");
    else
        rig_use_tablet(run->rig, unit_below(&run->seed, after));
    if (after > before)
        run_note(run, "upkeep", before == 1 ? "split" : "split again");
}

void run_sweep(struct run *run)
{
    struct tfs_error error;
    expect_success(run, rig_sweep(run->rig, &error), &error);
    run_note(run, "upkeep", "give space back");
}

/* A flush that fails leaves its stores frozen, and later operations find them so. */
void run_fill_disk(struct run *run)
{
    struct faulty_disk *disk = run->rig->machine->disk;
    uint64_t nth = draw_size(&run->seed, run->model.schema->column_count + 10);
    faulty_disk_plan(disk, (struct faulty_plan){FAULTY_GROW, nth, ENOSPC, true});
    run->failing = true;
    (draw_one_in(&run->seed, 3) ? run_arbitrary_step : run_flush)(run);
    if (run_disk_failed(run))
        run_note(run, "failure", "full disk");
    run->failing = false;
    faulty_disk_plan(disk, (struct faulty_plan){0});
}

void run_pass_time(struct run *run)
{
    int64_t duration_us = (int64_t)draw_size(&run->seed, 8) * TFS_SECOND_US / 2;
    machine_pass_time(run->rig->machine, duration_us);
    run->model.running_us += duration_us;
    for (size_t i = 0; i < run->past_models.count; i++)
        run->past_models.items[i]->running_us += duration_us;
    run_note(run, "clock", "time passes");
}

void run_jump_wall_clock(struct run *run)
{
    int64_t jump_us = (int64_t)draw_size(&run->seed, 400ULL * 24 * 3600) * TFS_SECOND_US;
    bool back = draw_one_in(&run->seed, 2);
    run->rig->machine->wall_us += back ? -jump_us : jump_us;
    run_note(run, "clock", back ? "wall jumps back" : "wall jumps ahead");
}

/* After a reboot the monotonic clock may read anything. */
static void reset_machine(struct run *run)
{
    struct machine *machine = run->rig->machine;
    if (draw_one_in(&run->seed, 4)) {
        faulty_disk_plan(machine->disk, (struct faulty_plan){0});
        run_note(run, "failure", "killed");
        return;
    }
    faulty_disk_crash(machine->disk);
    machine->monotonic_us = (int64_t)draw_size(&run->seed, 1000000) * TFS_SECOND_US;
    run_note(run, "failure", "crash");
}

static void start_again(struct run *run)
{
    struct tfs_error error;
    OK(rig_start(run->rig, &error));
    run_settle_alter(run);
    run_settle_doubt(run);
    run_check_present(run);
}

void run_restart(struct run *run)
{
    run_close_readers(run);
    rig_stop(run->rig);
    run_note(run, "upkeep", "restart");
    start_again(run);
}

static void fail_in_recovery(struct run *run)
{
    struct tfs_error error;
    struct faulty_disk *disk = run->rig->machine->disk;
    faulty_disk_cut_power(disk, 1 + unit_below(&run->seed, 100));
    expect_success(run, rig_start(run->rig, &error), &error);
    if (run_disk_failed(run))
        run_note(run, "failure", "in recovery");
    rig_stop(run->rig);
    reset_machine(run);
}

void run_cut_power(struct run *run)
{
    static const struct {
        void (*operation)(struct run *);
        uint64_t calls; /* to the disk: about how many it makes */
    } victims[] = {
        {run_small_batch, 2},    {run_small_batch, 2},     {run_small_batch, 8},
        {run_staged_batch, 100}, {run_staged_batch, 40},   {run_flush, 35},
        {run_scored_step, 40},   {run_arbitrary_step, 40}, {run_upkeep_on_request, 150},
        {run_sweep, 10},         {run_alter, 12},
    };
    struct faulty_disk *disk = run->rig->machine->disk;
    size_t victim = unit_below(&run->seed, TFS_COUNT(victims));
    run_close_readers(run);
    run->failing = true;
    if (run->adds_key && tfs_schema_has_row_key(run->model.schema) && draw_one_in(&run->seed, 2)) {
        run_add_key(run);
    } else {
        void (*operation)(struct run *) = victims[victim].operation;
        if (run->cell_width != 0 && draw_one_in(&run->seed, 2))
            operation = run_change_range;
        else if (run->splits && draw_one_in(&run->seed, 2))
            operation = run_split;
        faulty_disk_cut_power(disk, 1 + unit_below(&run->seed, victims[victim].calls));
        operation(run);
    }
    run->failing = false;
    if (run_disk_failed(run))
        run_note(run, "failure", "in mid-operation");
    faulty_disk_cut_power(disk, 1);
    rig_stop(run->rig);
    reset_machine(run);
    if (draw_one_in(&run->seed, 3))
        fail_in_recovery(run);
    start_again(run);
}
