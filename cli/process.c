#include "cli/process.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

enum {
    WANTED_FILES = 65536,
    /* A process that has just been killed or unmounted holds its directory a moment longer. */
    BUSY_TRIES = 50,
    BUSY_PAUSE_US = 20000
};

/* Each of a crowd of writers and readers may have a scratch file. */
static void allow_many_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    files.rlim_cur = TFS_MAX(files.rlim_cur, TFS_MIN(files.rlim_max, (rlim_t)WANTED_FILES));
    setrlimit(RLIMIT_NOFILE, &files);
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
    allow_many_files();
    TFS_TRY(tfs_heap_start(&process->heap, &process->env, options->memory_bytes, error));
    struct tfs_runtime_options running = {
        .env = &process->env,
        .memory_bytes = options->memory_bytes,
        .threads = count_cores(),
        .scratch_directory = scratch_directory,
        .log = log_line,
        .log_context = process,
    };
    int code = tfs_runtime_create(&running, &process->runtime, error);
    if (code != 0)
        tfs_heap_stop(&process->heap);
    return code;
}

void tfs_own_process_stop(struct tfs_own_process *process)
{
    tfs_runtime_destroy(process->runtime);
    tfs_heap_stop(&process->heap);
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
