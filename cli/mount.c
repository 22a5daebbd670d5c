#include "cli/mount.h"

#include "cli/daemon.h"
#include "cli/mountpoint.h"
#include "cli/process.h"
#include "fs/mount.h"

#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct mount {
    struct tfs_own_process process;
    bool foreground;
    bool remote;
    bool ready;
    struct tfs_path source; /* a directory, or the masters */
    struct tfs_path scratch;
    struct tfs_path mountpoint;
};

/* A list with a mistake in it is to be refused, and not made as a directory. */
static bool is_address(const char *source)
{
    const char *colon = strrchr(source, ':');
    if (colon == NULL || strchr(source, '/') != NULL)
        return false;
    size_t digits = strspn(colon + 1, "0123456789");
    return digits > 0 && (colon[digits + 1] == '\0' || colon[digits + 1] == ',');
}

/* Neither the directory nor those above it need exist. */
static int resolve_source(const char *source, struct tfs_path *path, struct tfs_error *error)
{
    if (realpath(source, path->text) != NULL)
        return 0;
    struct tfs_path head;
    struct tfs_path tail;
    struct tfs_path parent;
    int code = errno;
    TFS_TRY(tfs_path_format(&head, error, "%s", source));
    tail = head;
    const char *above = dirname(head.text);
    if (code != ENOENT || source[0] == '\0' || strcmp(above, source) == 0)
        return tfs_fail(error, code, "%s: %s", source, strerror(code));
    TFS_TRY(resolve_source(above, &parent, error));
    return tfs_path_format(path, error, "%s/%s", strcmp(parent.text, "/") == 0 ? "" : parent.text,
                           basename(tail.text));
}

static bool lies_in(const char *path, const char *directory)
{
    size_t size = strlen(directory);
    return strncmp(path, directory, size) == 0 && (path[size] == '/' || path[size] == '\0');
}

/* Spools may be as large as a batch, and /tmp is often memory. */
static int choose_scratch(struct tfs_path *path, struct tfs_error *error)
{
    const char *given = getenv("TMPDIR");
    const char *directory = given != NULL && given[0] != '\0' ? given : "/var/tmp";
    if (realpath(directory, path->text) == NULL || access(path->text, W_OK | X_OK) != 0)
        return tfs_fail(error, errno, "cannot keep spools in %s: %s; set TMPDIR to a directory",
                        directory, strerror(errno));
    return 0;
}

static int prepare(struct mount *mount, const char *source, const char *mountpoint,
                   struct tfs_error *error)
{
    TFS_TRY(tfs_mountpoint_prepare(mountpoint, &mount->mountpoint, error));
    if (mount->remote) {
        TFS_TRY(tfs_path_format(&mount->source, error, "%s", source));
        TFS_TRY(choose_scratch(&mount->scratch, error));
    } else {
        TFS_TRY(resolve_source(source, &mount->source, error));
        struct stat status;
        if (stat(mount->source.text, &status) == 0 && !S_ISDIR(status.st_mode))
            return tfs_fail(error, ENOTDIR,
                            "%s is a file; name a data directory, or a new one, and then copy the "
                            "file into the mount",
                            source);
        mount->scratch = mount->source;
    }
    if (lies_in(mount->scratch.text, mount->mountpoint.text))
        return tfs_fail(error, EINVAL, "a mount on %s would cover its own %s", mountpoint,
                        mount->remote ? "spools; set TMPDIR to another directory"
                                      : "data directory");
    return 0;
}

static void announce(void *context)
{
    struct mount *mount = context;
    tfs_log(mount->process.runtime, TFS_LOG_INFO, "mounted %s on %s", mount->source.text,
            mount->mountpoint.text);
    mount->ready = true;
    if (!mount->foreground)
        tfs_daemon_ready(mount->process.log);
}

static int open_client(struct mount *mount, struct tfs_node **node, struct tfs_client **client,
                       struct tfs_error *error)
{
    const struct tfs_options *options = mount->process.options;
    if (mount->remote) {
        struct tfs_client_options connecting = {mount->source.text, options->key_path,
                                                options->timeout_us, options->follower_reads};
        return tfs_client_connect(mount->process.runtime, &connecting, client, error);
    }
    struct tfs_node_options alone = {.directory = mount->source.text};
    TFS_TRY(tfs_own_process_open_node(&mount->process, alone, node, error));
    return tfs_client_create(*node, client, error);
}

static int serve(struct mount *mount, struct tfs_error *error)
{
    const struct tfs_options *options = mount->process.options;
    struct tfs_mount_options mounting = {
        .source = mount->source.text,
        .mountpoint = mount->mountpoint.text,
        .fuse_options = options->fuse.size > 0 ? options->fuse.data : "",
        .max_read_bytes = options->max_read_bytes,
        .idle_threads = options->idle_threads,
        .shared = options->allow_other,
        .ready = announce,
        .ready_context = mount,
    };
    struct tfs_node *node = NULL;
    struct tfs_client *client = NULL;
    int code = open_client(mount, &node, &client, error);
    /* The paths of the log and the key may have been relative. */
    if (code == 0 && !mount->foreground && chdir("/") != 0)
        code = tfs_fail(error, errno, "/: %s", strerror(errno));
    if (code == 0)
        code = tfs_mount_serve(client, &mounting, error);
    tfs_client_destroy(client);
    tfs_node_destroy(node);
    if (code == 0)
        tfs_log(mount->process.runtime, TFS_LOG_INFO, "unmounted %s", mount->mountpoint.text);
    else if (mount->ready && !mount->foreground)
        tfs_log(mount->process.runtime, TFS_LOG_ERROR,
                "the mount on %s has ended: %s; mount it again", mount->mountpoint.text,
                error->message);
    return code;
}

int tfs_command_mount(const char *source, const char *mountpoint, bool foreground,
                      const struct tfs_options *options, struct tfs_error *error)
{
    struct mount mount = {.foreground = foreground, .remote = is_address(source)};
    if (options->metrics_address != NULL)
        return tfs_fail(error, EINVAL, "option metrics is for serve; a mount has .cluster/metrics");
    /* A local mount has no use for the key, and would pass over a mistake in its name. */
    if (!mount.remote && options->key_path != NULL && access(options->key_path, R_OK) != 0)
        return tfs_fail(error, errno, "option key_file: %s: %s", options->key_path,
                        strerror(errno));
    TFS_TRY(prepare(&mount, source, mountpoint, error));
    if (!foreground)
        TFS_TRY(tfs_daemon_start(error));
    TFS_TRY(tfs_own_process_start(&mount.process, options, foreground, mount.scratch.text, error));
    int code = serve(&mount, error);
    tfs_own_process_stop(&mount.process);
    return code;
}
