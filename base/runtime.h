/* What every part of one process shares. */
#pragma once

#include "base/budget.h"
#include "base/cache.h"
#include "base/env.h"
#include "base/tasks.h"
#include "base/turns.h"

/* Work on a row holds several copies of it. Past this size, that is more than a budget can lend. */
#define TFS_LONG_ROW_BYTES (16 * TFS_MIB)

enum tfs_log_level {
    TFS_LOG_ERROR,
    TFS_LOG_WARNING,
    TFS_LOG_INFO
};

struct tfs_runtime_options {
    struct tfs_env *env; /* must outlive the runtime */
    size_t memory_bytes;
    size_t threads;
    const char *scratch_directory; /* for TFS_OPEN_SCRATCH; it need not exist yet */
    /* Takes one line, with no line end, from any thread. May be NULL. */
    void (*log)(void *context, enum tfs_log_level level, const char *line);
    void *log_context;
};

struct tfs_runtime {
    struct tfs_env *env;
    struct tfs_tasks *tasks;
    struct tfs_cache *cache;
    struct tfs_budget stores; /* MemRowSets and DeltaMems */
    struct tfs_budget work;   /* writers' and readers' batches and text */
    struct tfs_budget text;   /* the part of `work` that open text files may hold */
    /* For work on long rows. Nobody holds one while waiting for a user, or takes a second. */
    struct tfs_turns long_rows;
    char *scratch_directory;
    void (*log)(void *context, enum tfs_log_level level, const char *line);
    void *log_context;
};

int tfs_runtime_create(const struct tfs_runtime_options *options, struct tfs_runtime **out,
                       struct tfs_error *error);
void tfs_runtime_destroy(struct tfs_runtime *runtime);

/* Waits for a turn at long rows, if they are. */
static inline struct tfs_turn tfs_long_rows_turn(struct tfs_runtime *runtime, bool are_long)
{
    return tfs_turn_take(are_long ? &runtime->long_rows : NULL);
}

void tfs_log(struct tfs_runtime *runtime, enum tfs_log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline int64_t tfs_monotonic_us(const struct tfs_runtime *runtime)
{
    return runtime->env->monotonic_us(runtime->env);
}

static inline int64_t tfs_wall_us(const struct tfs_runtime *runtime)
{
    return runtime->env->wall_us(runtime->env);
}
