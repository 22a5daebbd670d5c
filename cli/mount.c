#include "cli/mount.h"

#include "cli/daemon.h"
#include "cli/mountpoint.h"
#include "cluster/node/node.h"
#include "fs/mount.h"

#include <fcntl.h>
#include <libgen.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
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

#define MMAP_THRESHOLD_BYTES (8 * TFS_MIB)
#define MEMORY_PER_TRIM_THRESHOLD 16

struct mount {
    const struct tfs_options *options;
    bool foreground;
    bool ready;
    int log; /* -1 for syslog */
    struct tfs_path directory;
    struct tfs_path mountpoint;
    struct tfs_runtime *runtime;
};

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
    const struct mount *mount = context;
    if (mount->log < 0) {
        syslog(LOG_DAEMON | levels[level].priority, "%s", line);
        return;
    }
    time_t now = time(NULL);
    struct tm parts;
    char stamp[64];
    strftime(stamp, sizeof stamp, "%F %T+00", gmtime_r(&now, &parts));
    dprintf(mount->log, "%s %s: %s\n", stamp, levels[level].word, line);
}

static int open_log(struct mount *mount, struct tfs_error *error)
{
    const char *path = mount->options->log_path;
    mount->log = mount->foreground ? STDERR_FILENO : -1;
    if (path == NULL)
        return 0;
    mount->log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, DEFFILEMODE);
    return mount->log >= 0 ? 0
                           : tfs_fail(error, errno, "option log: %s: %s", path, strerror(errno));
}

static bool is_address(const char *source)
{
    const char *port = strrchr(source, ':');
    return port != NULL && strchr(source, '/') == NULL && port[1] != '\0' &&
           strspn(port + 1, "0123456789") == strlen(port + 1);
}

/* The directory need not exist, but its parent must. */
static int resolve_source(const char *source, struct tfs_path *path, struct tfs_error *error)
{
    if (is_address(source)) {
        return tfs_fail(error, EINVAL,
                        "%s is an address, and only a data directory can be mounted; "
                        "for a directory of that name, write ./%s",
                        source, source);
    }
    if (realpath(source, path->text) != NULL)
        return 0;
    struct tfs_path head;
    struct tfs_path tail;
    struct tfs_path parent;
    int code = errno;
    TFS_TRY(tfs_path_format(&head, error, "%s", source));
    tail = head;
    if (code != ENOENT || source[0] == '\0' || realpath(dirname(head.text), parent.text) == NULL)
        return tfs_fail(error, code, "%s: %s", source, strerror(code));
    return tfs_path_format(path, error, "%s/%s", strcmp(parent.text, "/") == 0 ? "" : parent.text,
                           basename(tail.text));
}

static bool lies_in(const char *path, const char *directory)
{
    size_t size = strlen(directory);
    return strncmp(path, directory, size) == 0 && (path[size] == '/' || path[size] == '\0');
}

static int open_node(struct mount *mount, struct tfs_node **node, struct tfs_error *error)
{
    struct tfs_node_options options = {.directory = mount->directory.text,
                                       .flush_bytes = mount->options->flush_bytes};
    int code = tfs_node_open(mount->runtime, &options, node, error);
    for (size_t tries = 1; code == EBUSY && tries < BUSY_TRIES; tries++) {
        usleep(BUSY_PAUSE_US);
        code = tfs_node_open(mount->runtime, &options, node, error);
    }
    return code;
}

static void announce(void *context)
{
    struct mount *mount = context;
    tfs_log(mount->runtime, TFS_LOG_INFO, "mounted %s on %s", mount->directory.text,
            mount->mountpoint.text);
    mount->ready = true;
    if (!mount->foreground)
        tfs_daemon_ready(mount->log);
}

static int serve(struct mount *mount, struct tfs_error *error)
{
    const struct tfs_options *options = mount->options;
    struct tfs_mount_options mounting = {
        .source = mount->directory.text,
        .mountpoint = mount->mountpoint.text,
        .fuse_options = options->fuse.size > 0 ? options->fuse.data : "",
        .shared = options->allow_other,
        .ready = announce,
        .ready_context = mount,
    };
    struct tfs_node *node = NULL;
    struct tfs_client *client = NULL;
    TFS_TRY(open_node(mount, &node, error));
    int code = tfs_client_create(node, &client, error);
    if (code == 0) {
        code = tfs_mount_serve(client, &mounting, error);
        tfs_client_destroy(client);
    }
    tfs_node_destroy(node);
    if (code == 0)
        tfs_log(mount->runtime, TFS_LOG_INFO, "unmounted %s", mount->mountpoint.text);
    else if (mount->ready && !mount->foreground)
        tfs_log(mount->runtime, TFS_LOG_ERROR, "%s", error->message);
    return code;
}

int tfs_command_mount(const char *source, const char *mountpoint, bool foreground,
                      const struct tfs_options *options, struct tfs_error *error)
{
    struct mount mount = {.options = options, .foreground = foreground};
    TFS_TRY(tfs_mountpoint_prepare(mountpoint, &mount.mountpoint, error));
    TFS_TRY(resolve_source(source, &mount.directory, error));
    if (lies_in(mount.directory.text, mount.mountpoint.text))
        return tfs_fail(error, EINVAL, "a mount on %s would cover its own data directory",
                        mountpoint);
    if (!foreground)
        TFS_TRY(tfs_daemon_start(error));
    TFS_TRY(open_log(&mount, error));
    if (!foreground && chdir("/") != 0)
        return tfs_fail(error, errno, "/: %s", strerror(errno));
    tune_malloc(options->memory_bytes);

    struct tfs_env env = tfs_env_system();
    struct tfs_runtime_options running = {
        .env = &env,
        .memory_bytes = options->memory_bytes,
        .threads = count_cores(),
        .scratch_directory = mount.directory.text,
        .log = log_line,
        .log_context = &mount,
    };
    TFS_TRY(tfs_runtime_create(&running, &mount.runtime, error));
    int code = serve(&mount, error);
    tfs_runtime_destroy(mount.runtime);
    return code;
}
