#include "engine/bulk/sorter.h"

#include "column/sort.h"
#include "engine/bulk/ranges.h"

#include <assert.h>
#include <stdlib.h>
#include <utlist.h>

#define MAX_GROUP_BYTES (96 * TFS_MIB)
/* Ordered rows gain nothing from a large group, and the last one is encoded by a single thread. */
#define ORDERED_TEXT_BYTES (24 * TFS_MIB)
/* Longer rows fill a group's bytes, and encoding them takes several times as much again. */
#define LONG_ROW_BYTES TFS_KIB

enum {
    /* Of the work budget, so that one group can fill while another leaves and text is parsed. */
    GROUP_PERCENT = 43,
    /* Others may hold the whole budget, and then a group is this many times smaller. */
    SQUEEZE = 16,
    LONG_ROW_SQUEEZE = 3,
    CHUNKS_PER_GROUP = 1024
};

enum destination {
    TO_CONSUMER,
    TO_NEW_RUN,
    TO_LAST_RUN
};

/* One group. Between submit and wait it belongs to its task. */
struct job {
    struct tfs_task task;
    struct tfs_sorter *sorter;
    struct job *next;
    struct tfs_row_set set; /* pieces of the input, or else what `range` holds */
    struct tfs_range range;
    bool in_order;
    size_t budget_bytes;
    size_t text_bytes; /* in the arenas of the input */
    enum destination destination;
    size_t number;      /* for the consumer */
    struct tfs_run run; /* what was spooled */
    size_t consumed_rows;
    struct tfs_error error;
};

/* Tasks use only `spool`, `consume` and `context`. */
struct tfs_sorter {
    struct tfs_run_file spool;
    tfs_group_consumer *consume;
    void *context;
    size_t group_bytes;
    struct job *filling;
    struct job *in_flight; /* oldest first */
    size_t in_flight_count;
    bool in_order;              /* of all the input so far */
    struct tfs_buffer last_key; /* while it is */
    uint64_t input_bytes, input_rows;
    uint64_t unconsumed_rows;
    size_t next_number;
    TFS_LIST(struct tfs_run) runs;
    struct tfs_error failure;
};

static struct tfs_tasks *tasks_of(const struct tfs_sorter *sorter)
{
    return sorter->spool.runtime->tasks;
}

static struct tfs_budget *budget_of(const struct tfs_sorter *sorter)
{
    return &sorter->spool.runtime->work;
}

/* There is more than one group only if a single piece of the input had too many rows. */
static int deliver(struct job *job, struct tfs_error *error)
{
    struct tfs_sorted_group group = {job->number, tfs_row_set_batches(&job->set), NULL, 0};
    for (; job->consumed_rows < job->set.rows; job->consumed_rows += group.rows, group.number++) {
        group.refs = job->set.refs + job->consumed_rows;
        group.rows = TFS_MIN(job->set.rows - job->consumed_rows, TFS_GROUP_ROWS);
        TFS_TRY(job->sorter->consume(job->sorter->context, &group, error));
    }
    return 0;
}

static int process(struct job *job, struct tfs_error *error)
{
    struct tfs_run_file *spool = &job->sorter->spool;
    struct tfs_row_set *set = &job->set;
    TFS_TRY(job->range.rows > 0 ? tfs_range_load(spool, &job->range, set, error)
                                : tfs_row_set_list_all(set, error));
    if (!job->in_order)
        TFS_TRY(tfs_rows_sort(tfs_row_set_batches(set), set->refs, set->rows, error));
    /* Rows that come from runs already lie in a few ascending stretches. */
    if (job->destination == TO_NEW_RUN)
        TFS_TRY(tfs_row_set_arrange(set, error));
    return job->destination == TO_CONSUMER ? deliver(job, error)
                                           : tfs_run_file_write(spool, set, &job->run, error);
}

static void release_rows(struct job *job)
{
    tfs_row_set_destroy(&job->set);
    tfs_range_destroy(&job->range);
    tfs_budget_release(budget_of(job->sorter), job->budget_bytes);
    job->budget_bytes = 0;
}

static void run_job(struct tfs_task *task)
{
    struct job *job = TFS_CONTAINER(task, struct job, task);
    job->error.code = process(job, &job->error);
    release_rows(job);
}

static void destroy_job(struct job *job)
{
    if (job == NULL)
        return;
    release_rows(job);
    free(job->run.extents.items);
    free(job);
}

static int begin_job(struct tfs_sorter *sorter, struct tfs_error *error)
{
    if (sorter->filling != NULL)
        return 0;
    sorter->filling = malloc(sizeof *sorter->filling);
    if (sorter->filling == NULL)
        return tfs_no_memory(error);
    *sorter->filling = (struct job){.task.run = run_job, .sorter = sorter};
    return 0;
}

static int take_result(struct tfs_sorter *sorter, const struct job *job, struct tfs_error *error)
{
    if (job->error.code != 0) {
        *error = job->error;
        return tfs_error_code(error);
    }
    sorter->unconsumed_rows -= job->consumed_rows;
    if (job->destination == TO_NEW_RUN)
        TFS_TRY(TFS_PUSH(&sorter->runs, (struct tfs_run){0}, error));
    for (size_t i = 0; i < job->run.extents.count; i++) {
        struct tfs_run *last = &sorter->runs.items[sorter->runs.count - 1];
        TFS_TRY(TFS_PUSH(&last->extents, job->run.extents.items[i], error));
    }
    return 0;
}

static int finish_oldest(struct tfs_sorter *sorter, struct tfs_error *error)
{
    struct job *job = sorter->in_flight;
    tfs_task_wait(tasks_of(sorter), &job->task);
    sorter->in_flight = job->next;
    sorter->in_flight_count--;
    int code = take_result(sorter, job, error);
    destroy_job(job);
    return code;
}

static int finish_all_but(struct tfs_sorter *sorter, size_t count, struct tfs_error *error)
{
    while (sorter->in_flight != NULL && (sorter->in_flight_count > count ||
                                         tfs_task_done(tasks_of(sorter), &sorter->in_flight->task)))
        TFS_TRY(finish_oldest(sorter, error));
    return 0;
}

/* Sends off the group that was filling, which has at most `rows`. */
static int submit(struct tfs_sorter *sorter, enum destination destination, size_t rows,
                  struct tfs_error *error)
{
    struct job *job = sorter->filling;
    sorter->filling = NULL;
    job->destination = destination;
    job->in_order = sorter->in_order;
    job->number = sorter->next_number;
    if (destination == TO_CONSUMER)
        sorter->next_number += (rows + TFS_GROUP_ROWS - 1) / TFS_GROUP_ROWS;
    LL_APPEND(sorter->in_flight, job);
    sorter->in_flight_count++;
    tfs_task_submit(tasks_of(sorter), &job->task);
    return finish_all_but(sorter, tfs_tasks_width(tasks_of(sorter)), error);
}

static int submit_input(struct tfs_sorter *sorter, bool is_last, struct tfs_error *error)
{
    size_t rows = sorter->filling->set.rows;
    bool spooling = sorter->spool.file != NULL;
    if (sorter->in_order || (is_last && !spooling))
        return submit(sorter, TO_CONSUMER, rows, error);
    if (!spooling)
        TFS_TRY(tfs_run_file_open(&sorter->spool, error));
    return submit(sorter, TO_NEW_RUN, rows, error);
}

static size_t spare_bytes(const struct tfs_sorter *sorter)
{
    const struct tfs_budget *budget = budget_of(sorter);
    size_t used_bytes = atomic_load(&budget->used_bytes);
    return budget->limit_bytes - TFS_MIN(used_bytes, budget->limit_bytes);
}

/* Returns once the budget has the bytes, or this sorter has nothing more to give back. */
static int wait_for_room(struct tfs_sorter *sorter, size_t bytes, struct tfs_error *error)
{
    while (sorter->in_flight != NULL && spare_bytes(sorter) < bytes)
        TFS_TRY(finish_oldest(sorter, error));
    return 0;
}

static int check_order(struct tfs_sorter *sorter, const struct tfs_batch *batch,
                       struct tfs_error *error)
{
    struct tfs_slice last = tfs_buffer_slice(&sorter->last_key);
    for (size_t row = 0; row < batch->rows && sorter->in_order; row++) {
        sorter->in_order = tfs_slice_compare(last, batch->keys[row]) <= 0;
        last = batch->keys[row];
    }
    if (!sorter->in_order)
        return 0;
    sorter->last_key.size = 0;
    tfs_buffer_put(&sorter->last_key, last.data, last.size);
    return tfs_buffer_check(&sorter->last_key, error);
}

static bool is_full(const struct tfs_sorter *sorter, size_t more_rows, size_t more_bytes)
{
    const struct job *job = sorter->filling;
    if (job == NULL)
        return false;
    bool squeezed = spare_bytes(sorter) < more_bytes && sorter->in_flight == NULL;
    return job->set.rows + more_rows > TFS_GROUP_ROWS ||
           (sorter->in_order && job->text_bytes > ORDERED_TEXT_BYTES) ||
           job->budget_bytes + more_bytes > sorter->group_bytes / (squeezed ? SQUEEZE : 1);
}

/* The batch is the sorter's only if this succeeds. */
static int add_piece(struct tfs_sorter *sorter, struct tfs_batch *batch, struct tfs_error *error)
{
    size_t bytes = tfs_batch_bytes(batch) + batch->rows * TFS_SORT_BYTES_PER_ROW;
    TFS_TRY(finish_all_but(sorter, SIZE_MAX, error));
    TFS_TRY(wait_for_room(sorter, bytes, error));
    if (is_full(sorter, batch->rows, bytes))
        TFS_TRY(submit_input(sorter, false, error));
    TFS_TRY(check_order(sorter, batch, error));
    TFS_TRY(begin_job(sorter, error));
    struct job *job = sorter->filling;
    TFS_TRY(TFS_PUSH(&job->set.batches, batch, error));
    tfs_budget_take(budget_of(sorter), bytes);
    job->budget_bytes += bytes;
    sorter->input_bytes += bytes;
    sorter->input_rows += batch->rows;
    job->text_bytes += batch->arena.bytes;
    job->set.rows += batch->rows;
    sorter->unconsumed_rows += batch->rows;
    return 0;
}

/* It leaves at once, so that it is gone before the writer's turn at long rows ends. */
static int see_off_long_row(struct tfs_sorter *sorter, struct tfs_error *error)
{
    TFS_TRY(submit_input(sorter, false, error));
    return finish_all_but(sorter, 0, error);
}

static int submit_range(struct tfs_sorter *sorter, struct tfs_range_cutter *cutter,
                        enum destination destination, struct tfs_error *error)
{
    TFS_TRY(wait_for_room(sorter, sorter->group_bytes, error));
    TFS_TRY(begin_job(sorter, error));
    struct job *job = sorter->filling;
    size_t bytes = spare_bytes(sorter);
    bytes = TFS_MIN(TFS_MAX(bytes, sorter->group_bytes / SQUEEZE), sorter->group_bytes);
    if (sorter->input_bytes > sorter->input_rows * LONG_ROW_BYTES)
        bytes = TFS_MIN(bytes, sorter->group_bytes / LONG_ROW_SQUEEZE);
    TFS_TRY(tfs_range_cut(cutter, TFS_GROUP_ROWS, bytes, &job->range, error));
    job->budget_bytes = job->range.memory_bytes;
    tfs_budget_take(budget_of(sorter), job->budget_bytes);
    /* A range passes what was asked for only with a row that is longer. */
    bool is_long = job->budget_bytes > TFS_MAX(bytes, TFS_LONG_ROW_BYTES);
    struct tfs_turn turn = tfs_long_rows_turn(sorter->spool.runtime, is_long);
    int code = submit(sorter, destination, job->range.rows, error);
    if (code == 0 && is_long)
        code = finish_all_but(sorter, 0, error);
    tfs_turn_end(&turn);
    return code;
}

static int merge_first_runs(struct tfs_sorter *sorter, size_t count, enum destination destination,
                            struct tfs_error *error)
{
    struct tfs_range_cutter cutter;
    struct tfs_run *runs = sorter->runs.items;
    int code = tfs_range_cutter_start(&cutter, &sorter->spool, runs, count, error);
    while (code == 0 && !tfs_range_cutter_done(&cutter))
        code = submit_range(sorter, &cutter, destination, error);
    tfs_range_cutter_destroy(&cutter);
    return code != 0 ? code : finish_all_but(sorter, 0, error);
}

/* Merges the oldest runs, which are the shortest, and no more of them than it must. */
static int reduce_runs(struct tfs_sorter *sorter, struct tfs_error *error)
{
    size_t count = 2 + (sorter->runs.count - 2) % (TFS_MAX_MERGED_RUNS - 1);
    TFS_TRY(TFS_PUSH(&sorter->runs, (struct tfs_run){0}, error));
    TFS_TRY(merge_first_runs(sorter, count, TO_LAST_RUN, error));
    struct tfs_run *runs = sorter->runs.items;
    for (size_t i = 0; i < count; i++)
        tfs_run_file_discard(&sorter->spool, &runs[i]);
    sorter->runs.count -= count;
    memmove(runs, runs + count, sorter->runs.count * sizeof *runs);
    return 0;
}

static int drain(struct tfs_sorter *sorter, struct tfs_error *error)
{
    if (sorter->filling != NULL)
        TFS_TRY(submit_input(sorter, true, error));
    TFS_TRY(finish_all_but(sorter, 0, error));
    while (sorter->runs.count > TFS_MAX_MERGED_RUNS)
        TFS_TRY(reduce_runs(sorter, error));
    TFS_TRY(merge_first_runs(sorter, sorter->runs.count, TO_CONSUMER, error));
    assert(sorter->unconsumed_rows == 0);
    return 0;
}

int tfs_sorter_create(struct tfs_runtime *runtime, const struct tfs_schema *schema,
                      tfs_group_consumer *consume, void *context, struct tfs_sorter **out,
                      struct tfs_error *error)
{
    struct tfs_sorter *sorter = malloc(sizeof *sorter);
    if (sorter == NULL)
        return tfs_no_memory(error);
    size_t group_bytes = TFS_MIN(runtime->work.limit_bytes / 100 * GROUP_PERCENT, MAX_GROUP_BYTES);
    *sorter = (struct tfs_sorter){
        .spool = {.runtime = runtime,
                  .schema = tfs_schema_retain(schema),
                  .chunk_bytes = group_bytes / CHUNKS_PER_GROUP + 1},
        .consume = consume,
        .context = context,
        .group_bytes = group_bytes,
        .in_order = true,
    };
    *out = sorter;
    return 0;
}

void tfs_sorter_destroy(struct tfs_sorter *sorter)
{
    if (sorter == NULL)
        return;
    while (sorter->in_flight != NULL) {
        struct job *job = sorter->in_flight;
        sorter->in_flight = job->next;
        tfs_task_cancel(tasks_of(sorter), &job->task);
        destroy_job(job);
    }
    destroy_job(sorter->filling);
    for (size_t i = 0; i < sorter->runs.count; i++)
        free(sorter->runs.items[i].extents.items);
    free(sorter->runs.items);
    tfs_buffer_destroy(&sorter->last_key);
    tfs_run_file_close(&sorter->spool);
    tfs_schema_release(sorter->spool.schema);
    free(sorter);
}

/* Rows are missing after a failure, so every later call repeats it. */
static int report(const struct tfs_sorter *sorter, struct tfs_error *error)
{
    if (sorter->failure.code != 0)
        *error = sorter->failure;
    return sorter->failure.code;
}

int tfs_sorter_add(struct tfs_sorter *sorter, struct tfs_batch *batch, struct tfs_error *error)
{
    bool wanted = sorter->failure.code == 0 && batch->rows > 0;
    bool is_long = batch->arena.bytes > TFS_LONG_ROW_BYTES;
    if (wanted)
        sorter->failure.code = add_piece(sorter, batch, &sorter->failure);
    if (!wanted || sorter->failure.code != 0)
        tfs_batch_destroy(batch);
    else if (is_long)
        sorter->failure.code = see_off_long_row(sorter, &sorter->failure);
    return report(sorter, error);
}

int tfs_sorter_finish(struct tfs_sorter *sorter, struct tfs_error *error)
{
    if (sorter->failure.code == 0)
        sorter->failure.code = drain(sorter, &sorter->failure);
    return report(sorter, error);
}
