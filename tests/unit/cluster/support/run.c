#include "unit/cluster/support/run.h"

#include <stdio.h>

void run_note(struct run *run, const char *what, const char *how)
{
    struct run_tally *tally = run->tally;
    char name[sizeof tally->events[0].name];
    snprintf(name, sizeof name, "%s: %s", what, how);
    size_t i = 0;
    while (i < tally->count && strcmp(tally->events[i].name, name) != 0)
        i++;
    if (i == tally->count) {
        assert_true(tally->count++ < RUN_EVENTS);
        memcpy(tally->events[i].name, name, sizeof name);
    }
    tally->events[i].times++;
    if (run->traced)
        print_message("commit %zu, %s\n", model_latest(&run->model), name);
}

bool run_disk_failed(const struct run *run)
{
    return faulty_disk_counts(run->rig->machine->disk).faults > 0;
}

static void intrude(void *context)
{
    struct run *run = context;
    size_t before = model_latest(&run->model);
    for (uint64_t left = draw_size(&run->seed, 6); left > 0; left--) {
        run_small_batch(run);
        if (draw_one_in(&run->seed, 4))
            run_pass_time(run);
        if (draw_one_in(&run->seed, 4))
            run_check_some_version(run);
        if (draw_one_in(&run->seed, 4))
            run_use_reader(run);
    }
    if (model_latest(&run->model) > before)
        run_note(run, "writes during", run->interrupted);
}

void run_invite_intruder(struct run *run, const char *interrupted)
{
    if (run->failing || !draw_one_in(&run->seed, 2))
        return;
    run->interrupted = interrupted;
    uint64_t nth = draw_size(&run->seed, run->model.schema->column_count + 10);
    machine_interrupt(run->rig->machine, nth, intrude, run);
}

void run_dismiss_intruder(struct run *run)
{
    machine_interrupt(run->rig->machine, 0, NULL, NULL);
}
