#include "cli/process.h"

#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

enum {
    MALLOC_ARENAS = 2,
    /* A process that has just been killed or unmounted holds its directory a moment longer. */
    BUSY_TRIES = 50,
    BUSY_PAUSE_US = 20000
};

#define MMAP_THRESHOLD_BYTES (16 * TFS_MIB)
#define MEMORY_PER_TRIM_THRESHOLD 16

/* Buffers of about a MiB come and go all the time. By default each would be mapped anew, and pay a
 * fault for every page. Few arenas keep what is free in reach of every thread. */
static void tune_malloc(uint64_t memory_bytes)
{
    mallopt(M_ARENA_MAX, MALLOC_ARENAS);
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    mallopt(M_TRIM_THRESHOLD, (int)TFS_MIN(memory_bytes / MEMORY_PER_TRIM_THRESHOLD, INT_MAX));
}

static size_t count_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

static void log_line(void *context, enum tfs_log_level level, const char *line)
{
    static const struct {
        const char *word;
        int priority;
    } levels[] = {
        [TFS_LOG_ERROR] = {"error", LOG_ERR},
        [TFS_LOG_WARNING] = {"warning", LOG_WARNING},
        [TFS_LOG_INFO] = {"info", LOG_INFO},
    };
    const struct tfs_own_process *process = context;
    if (process->log < 0) {
        syslog(LOG_DAEMON | levels[level].priority, "%s", line);
        return;
    }
    time_t now = time(NULL);
    struct tm parts;
    char stamp[64];
    strftime(stamp, sizeof stamp, "%F %T+00", gmtime_r(&now, &parts));
    dprintf(process->log, "%s %s: %s\n", stamp, levels[level].word, line);
}

static int open_log(struct tfs_own_process *process, bool foreground, struct tfs_error *error)
{
    const char *path = process->options->log_path;
    process->log = foreground ? STDERR_FILENO : -1;
    if (path == NULL)
        return 0;
    process->log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, DEFFILEMODE);
    return process->log >= 0 ? 0
                             : tfs_fail(error, errno, "option log: %s: %s", path, strerror(errno));
}

int tfs_own_process_start(struct tfs_own_process *process, const struct tfs_options *options,
                          bool foreground, const char *scratch_directory, struct tfs_error *error)
{
    *process = (struct tfs_own_process){.options = options, .env = tfs_env_system()};
    TFS_TRY(open_log(process, foreground, error));
    tune_malloc(options->memory_bytes);
    struct tfs_runtime_options running = {
        .env = &process->env,
        .memory_bytes = options->memory_bytes,
        .threads = count_cores(),
        .scratch_directory = scratch_directory,
        .log = log_line,
        .log_context = process,
    };
    return tfs_runtime_create(&running, &process->runtime, error);
}

int tfs_own_process_open_node(struct tfs_own_process *process, struct tfs_node_options node_options,
                              struct tfs_node **out, struct tfs_error *error)
{
    const struct tfs_options *options = process->options;
    node_options.flush_bytes = options->flush_bytes;
    node_options.split_bytes = options->split_bytes;
    node_options.timeout_us = options->timeout_us;
    node_options.dead_after_us = options->dead_after_us;
    node_options.scrub_every_us = options->scrub_every_us;
    node_options.probe_catalog = true;
    node_options.key_file = options->key_path;
    node_options.insecure = options->insecure;
    int code = tfs_node_open(process->runtime, &node_options, out, error);
    for (size_t tries = 1; code == EBUSY && tries < BUSY_TRIES; tries++) {
        usleep(BUSY_PAUSE_US);
        code = tfs_node_open(process->runtime, &node_options, out, error);
    }
    return code;
}
