#include "base/runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Shares of `memory=`, in sixteenths. The rest is for a flush, a compaction and malloc's waste. */
enum {
    CACHE_SHARE = 2,
    STORES_SHARE = 3,
    WORK_SHARE = 7,
    SHARES = 16
};

#define MEMORY_A_LONG_ROW (512 * TFS_MIB)
#define LONG_ROW_TURN_US (10 * TFS_SECOND_US)

int tfs_runtime_create(const struct tfs_runtime_options *options, struct tfs_runtime **out,
                       struct tfs_error *error)
{
    struct tfs_runtime *runtime = calloc(1, sizeof *runtime);
    if (runtime == NULL)
        return tfs_no_memory(error);
    size_t share_bytes = options->memory_bytes / SHARES;
    runtime->env = options->env;
    runtime->stores.limit_bytes = share_bytes * STORES_SHARE;
    runtime->work.limit_bytes = share_bytes * WORK_SHARE;
    runtime->text.limit_bytes = runtime->work.limit_bytes / 2;
    tfs_turns_init(&runtime->long_rows, options->env,
                   TFS_MAX(options->memory_bytes / MEMORY_A_LONG_ROW, 1), LONG_ROW_TURN_US);
    runtime->log = options->log;
    runtime->log_context = options->log_context;
    runtime->scratch_directory = strdup(options->scratch_directory);

    int code = runtime->scratch_directory == NULL ? tfs_no_memory(error) : 0;
    if (code == 0)
        code = tfs_cache_create(options->env, share_bytes * CACHE_SHARE, &runtime->cache, error);
    if (code == 0)
        code = tfs_tasks_create(options->env, options->threads, &runtime->tasks, error);
    if (code != 0) {
        tfs_runtime_destroy(runtime);
        return code;
    }
    *out = runtime;
    return 0;
}

void tfs_runtime_destroy(struct tfs_runtime *runtime)
{
    if (runtime == NULL)
        return;
    tfs_tasks_destroy(runtime->tasks);
    tfs_cache_destroy(runtime->cache);
    free(runtime->scratch_directory);
    free(runtime);
}

void tfs_log(struct tfs_runtime *runtime, enum tfs_log_level level, const char *format, ...)
{
    if (runtime->log == NULL)
        return;
    char line[2 * TFS_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    runtime->log(runtime->log_context, level, line);
}
