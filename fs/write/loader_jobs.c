#include "fs/write/loader_jobs.h"

#include "fs/write/first_batch.h"

#include <stdlib.h>

#define PIECE_TEXT_BYTES TFS_MIB
#define PIECE_VECTOR_BYTES (4 * TFS_MIB)
enum {
    JOBS_A_THREAD = 2,
    ROW_EXTRA_BYTES = 48 /* its operation, line and key */
};

/* From its submission until it is seen done, a job belongs to its task. */
struct tfs_loader_job {
    struct tfs_task task;
    const struct tfs_loader_work *work;
    struct tfs_csv_piece piece;
    size_t budget_bytes;
    struct tfs_loader_yield yield;
    int code;
    struct tfs_error error;
};

/* Besides its text. A column that the input leaves out takes as much as any other. */
static size_t row_bytes(const struct tfs_schema *schema)
{
    size_t bytes = ROW_EXTRA_BYTES;
    for (size_t i = 0; schema != NULL && i < schema->column_count; i++)
        bytes += 1 + tfs_storage_bytes(tfs_type_storage(schema->columns[i].type));
    return bytes;
}

struct tfs_csv_piece_limits tfs_loader_piece_limits(const struct tfs_schema *schema)
{
    return (struct tfs_csv_piece_limits){PIECE_TEXT_BYTES, PIECE_VECTOR_BYTES / row_bytes(schema)};
}

int tfs_loader_jobs_run_here(struct tfs_loader_jobs *jobs, const struct tfs_csv_piece *piece,
                             bool check, struct tfs_error *error)
{
    struct tfs_loader_yield yield;
    struct tfs_error bad_record;
    int code = tfs_loader_work_on(&jobs->work, piece, &yield, &bad_record);
    TFS_TRY(tfs_loader_work_add(&jobs->work, &yield, error));
    /* With no rows too: a header alone is a replace, which may be refused. */
    if (jobs->work.write != NULL && (check || code != 0))
        TFS_TRY(tfs_write_check(jobs->work.write, error));
    if (jobs->work.claim != NULL && check && code == 0)
        TFS_TRY(tfs_first_batch_check(&jobs->work, piece, error));
    else if (jobs->work.claim != NULL)
        tfs_seen_keys_forget(tfs_claim_keys(jobs->work.claim));
    if (code != 0)
        *error = bad_record;
    return code;
}

static void run_job(struct tfs_task *task)
{
    struct tfs_loader_job *job = TFS_CONTAINER(task, struct tfs_loader_job, task);
    job->code = tfs_loader_work_on(job->work, &job->piece, &job->yield, &job->error);
    /* The memory of a long record is not kept for later pieces. */
    if (job->piece.text.size > 2 * PIECE_TEXT_BYTES)
        tfs_buffer_destroy(&job->piece.text);
}

static size_t ring_size(const struct tfs_loader_jobs *jobs)
{
    size_t wanted = JOBS_A_THREAD * tfs_tasks_width(jobs->runtime->tasks);
    return TFS_MIN(wanted, (size_t)TFS_LOADER_MAX_JOBS);
}

static struct tfs_loader_job *oldest(const struct tfs_loader_jobs *jobs)
{
    return jobs->ring[jobs->finished % ring_size(jobs)];
}

/* Returns its yield, once its task has ended or been withdrawn. */
static struct tfs_loader_yield *retire_oldest(struct tfs_loader_jobs *jobs)
{
    struct tfs_loader_job *job = oldest(jobs);
    tfs_budget_release(&jobs->runtime->work, job->budget_bytes);
    jobs->finished++;
    return &job->yield;
}

static int finish_oldest(struct tfs_loader_jobs *jobs, struct tfs_error *error)
{
    struct tfs_loader_job *job = oldest(jobs);
    tfs_task_wait(jobs->runtime->tasks, &job->task);
    struct tfs_loader_yield *yield = retire_oldest(jobs);
    if (job->code == 0)
        return tfs_loader_work_add(&jobs->work, yield, error);
    tfs_loader_yield_destroy(yield);
    *error = job->error;
    return job->code;
}

int tfs_loader_jobs_finish(struct tfs_loader_jobs *jobs, struct tfs_error *error)
{
    while (jobs->finished < jobs->started)
        TFS_TRY(finish_oldest(jobs, error));
    /* A commit follows, which may wait among many. */
    for (size_t i = 0; i < TFS_COUNT(jobs->ring) && jobs->ring[i] != NULL; i++)
        tfs_buffer_destroy(&jobs->ring[i]->piece.text);
    return 0;
}

/* One piece is always allowed, so that a writer makes progress however short memory is. */
static int make_room(struct tfs_loader_jobs *jobs, size_t bytes, struct tfs_error *error)
{
    struct tfs_runtime *runtime = jobs->runtime;
    while (jobs->finished < jobs->started) {
        bool full = jobs->started - jobs->finished == ring_size(jobs);
        if (!full && !tfs_task_done(runtime->tasks, &oldest(jobs)->task) &&
            tfs_budget_try(&runtime->work, bytes))
            return 0;
        TFS_TRY(finish_oldest(jobs, error));
    }
    tfs_budget_take(&runtime->work, bytes);
    return 0;
}

int tfs_loader_jobs_start(struct tfs_loader_jobs *jobs, struct tfs_csv_piece *piece,
                          struct tfs_error *error)
{
    struct tfs_loader_job **place = &jobs->ring[jobs->started % ring_size(jobs)];
    if (*place == NULL)
        *place = calloc(1, sizeof **place);
    struct tfs_loader_job *job = *place;
    if (job == NULL)
        return tfs_no_memory(error);

    /* The text, its copy in the batch, and the vectors. */
    size_t bytes = 2 * piece->text.size + piece->records * row_bytes(jobs->work.layout->schema);
    TFS_TRY(make_room(jobs, bytes, error));
    struct tfs_csv_piece old = job->piece;
    *job = (struct tfs_loader_job){
        .task.run = run_job, .work = &jobs->work, .piece = *piece, .budget_bytes = bytes};
    *piece = old;
    jobs->started++;
    tfs_task_submit(jobs->runtime->tasks, &job->task);
    return 0;
}

void tfs_loader_jobs_destroy(struct tfs_loader_jobs *jobs)
{
    while (jobs->finished < jobs->started) {
        tfs_task_cancel(jobs->runtime->tasks, &oldest(jobs)->task);
        tfs_loader_yield_destroy(retire_oldest(jobs));
    }
    for (size_t i = 0; i < TFS_COUNT(jobs->ring) && jobs->ring[i] != NULL; i++) {
        tfs_buffer_destroy(&jobs->ring[i]->piece.text);
        free(jobs->ring[i]);
    }
    *jobs = (struct tfs_loader_jobs){0};
}
