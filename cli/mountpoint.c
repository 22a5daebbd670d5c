#include "cli/mountpoint.h"

#include "fs/mount.h"

#include <fcntl.h>
#include <mntent.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

static int fail_on(const char *path, struct tfs_error *error)
{
    return tfs_fail(error, errno, "%s: %s", path, strerror(errno));
}

/* Unlike realpath, this asks nothing of a mount that may be dead. */
static int resolve(const char *given, struct tfs_path *path, struct tfs_error *error)
{
    int directory = open(given, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return fail_on(given, error);
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", directory);
    ssize_t size = readlink(link, path->text, sizeof path->text - 1);
    int code = size < 0 ? fail_on(link, error) : 0;
    path->text[TFS_MAX(size, 0)] = '\0';
    close(directory);
    return code;
}

/* Only the last mount on a path can be seen. */
static bool is_ours(const char *path)
{
    bool ours = false;
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (table == NULL)
        return false;
    for (const struct mntent *mount; (mount = getmntent(table)) != NULL;) {
        if (strcmp(mount->mnt_dir, path) == 0)
            ours = strcmp(mount->mnt_type, "fuse." TFS_MOUNT_SUBTYPE) == 0;
    }
    endmntent(table);
    return ours;
}

static bool is_dead(const char *path)
{
    struct statfs about;
    return statfs(path, &about) != 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

/* fusermount3 works for root and for other users alike, and prints its own reasons. A lazy unmount
 * does not wait for those who still stand in the directory. */
static int detach(const char *path, bool lazy, struct tfs_error *error)
{
    char *arguments[] = {"fusermount3", lazy ? "-uz" : "-u", "--", (char *)path, NULL};
    pid_t child = 0;
    int status = 0;
    int code = posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ);
    if (code != 0)
        return tfs_fail(error, code, "cannot run %s: %s; install the package fuse3", arguments[0],
                        strerror(code));
    if (waitpid(child, &status, 0) != child || status != 0)
        return tfs_fail(error, EBUSY,
                        "%s is still mounted; if it is busy, leave it and close its files: fuser "
                        "-vm lists who has them",
                        path);
    return 0;
}

/* fusermount3 too opens the device as the user who runs it. */
static int check_device(struct tfs_error *error)
{
    int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (device >= 0) {
        close(device);
        return 0;
    }
    int code = errno;
    const char *fix =
        code == EACCES
            ? "mount as root, or have root give it its usual mode with chmod 666 /dev/fuse"
            : "run modprobe fuse as root, or start a container with --device /dev/fuse --cap-add "
              "SYS_ADMIN";
    return tfs_fail(error, code, "cannot open /dev/fuse: %s; %s", strerror(code), fix);
}

int tfs_mountpoint_prepare(const char *given, struct tfs_path *path, struct tfs_error *error)
{
    TFS_TRY(resolve(given, path, error));
    TFS_TRY(check_device(error));
    while (is_ours(path->text)) {
        if (!is_dead(path->text))
            return tfs_fail(error, EBUSY,
                            "%s is already mounted; use it, run tabletfs unmount on it first, or "
                            "choose another directory",
                            path->text);
        TFS_TRY(detach(path->text, true, error));
    }
    return 0;
}

/* Gives a descriptor that becomes readable when the process has ended. */
static int watch_server(const char *path, int *server, struct tfs_error *error)
{
    int root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return fail_on(path, error);
    int process = ioctl(root, TFS_IOCTL_PROCESS);
    *server = process < 0 ? -1 : pidfd_open(process, 0);
    int code = *server >= 0 ? 0
                            : tfs_fail(error, errno, "cannot find the process that serves %s: %s",
                                       path, strerror(errno));
    close(root);
    return code;
}

int tfs_command_unmount(const char *mountpoint, struct tfs_error *error)
{
    struct tfs_path path;
    TFS_TRY(resolve(mountpoint, &path, error));
    if (!is_ours(path.text))
        return tfs_fail(error, EINVAL, "%s is not a tabletfs mount", mountpoint);
    if (is_dead(path.text))
        return detach(path.text, true, error);
    struct pollfd server = {.events = POLLIN};
    TFS_TRY(watch_server(path.text, &server.fd, error));
    int code = detach(path.text, false, error);
    if (code == 0 && poll(&server, 1, -1) < 0)
        code = fail_on(path.text, error);
    close(server.fd);
    return code;
}

int tfs_mountpoint_find(const char *given, struct tfs_path *path, struct tfs_error *error)
{
    TFS_TRY(resolve(given, path, error));
    if (!is_ours(path->text))
        return tfs_fail(error, EINVAL, "%s is not a tabletfs mount", given);
    if (is_dead(path->text))
        return tfs_fail(error, ENOTCONN, "the process that served %s has died; mount it again",
                        given);
    return 0;
}
