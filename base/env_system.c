/* The env of a real Linux machine. */
#include "base/env.h"
#include "base/monitor.h"
#include "base/network.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#define UNUSED_ENV struct tfs_env *env __attribute__((unused))

/* Tables are private to whoever runs the node; the mount decides who else sees them. */
enum {
    FILE_MODE = 0600,
    DIRECTORY_MODE = 0700
};

static int outcome(int result)
{
    return result < 0 ? errno : 0;
}

static int disk_open(UNUSED_ENV, const char *path, enum tfs_open_mode mode, int *handle)
{
    static const int flags[] = {
        [TFS_OPEN_READ] = O_RDONLY,
        [TFS_OPEN_WRITE] = O_RDWR,
        [TFS_OPEN_CREATE] = O_RDWR | O_CREAT | O_TRUNC,
        [TFS_OPEN_SCRATCH] = O_RDWR | O_TMPFILE,
    };
    *handle = open(path, flags[mode] | O_CLOEXEC, FILE_MODE);
    return outcome(*handle);
}

static void disk_close(UNUSED_ENV, int handle)
{
    close(handle);
}

static int disk_read(UNUSED_ENV, int handle, uint64_t offset, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(handle, (char *)data + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return ENODATA;
        if (got < 0 && errno != EINTR)
            return errno;
        done += got > 0 ? (size_t)got : 0;
    }
    return 0;
}

static int disk_write(UNUSED_ENV, int handle, uint64_t offset, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put =
            pwrite(handle, (const char *)data + done, size - done, (off_t)(offset + done));
        if (put < 0 && errno != EINTR)
            return errno;
        done += put > 0 ? (size_t)put : 0;
    }
    return 0;
}

static int disk_sync(UNUSED_ENV, int handle)
{
    return outcome(fdatasync(handle));
}

static void disk_write_back(UNUSED_ENV, int handle, uint64_t offset, uint64_t size)
{
    sync_file_range(handle, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
}

static int disk_size(UNUSED_ENV, int handle, uint64_t *size)
{
    struct stat status;
    if (fstat(handle, &status) < 0)
        return errno;
    *size = (uint64_t)status.st_size;
    return 0;
}

static int disk_truncate(UNUSED_ENV, int handle, uint64_t size)
{
    return outcome(ftruncate(handle, (off_t)size));
}

static int disk_punch(UNUSED_ENV, int handle, uint64_t offset, uint64_t size)
{
    int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    return outcome(fallocate(handle, mode, (off_t)offset, (off_t)size));
}

static int disk_claim(UNUSED_ENV, int handle)
{
    return outcome(flock(handle, LOCK_EX | LOCK_NB));
}

static int disk_rename(UNUSED_ENV, const char *from, const char *to)
{
    return outcome(rename(from, to));
}

static int disk_remove(UNUSED_ENV, const char *path)
{
    return outcome(remove(path));
}

static int disk_make_directory(UNUSED_ENV, const char *path)
{
    return outcome(mkdir(path, DIRECTORY_MODE));
}

static int disk_sync_directory(UNUSED_ENV, const char *path)
{
    int handle = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (handle < 0)
        return errno;
    int code = outcome(fsync(handle));
    close(handle);
    return code;
}

static int disk_list(UNUSED_ENV, const char *path, int (*visit)(void *, const char *),
                     void *context)
{
    DIR *directory = opendir(path);
    if (directory == NULL)
        return errno;
    int code = 0;
    while (code == 0) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (entry == NULL) {
            code = errno;
            break;
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            code = visit(context, entry->d_name);
    }
    closedir(directory);
    return code;
}

static int disk_space(UNUSED_ENV, const char *path, struct tfs_space *space)
{
    struct statvfs status;
    if (statvfs(path, &status) < 0)
        return errno;
    space->total_bytes = status.f_blocks * status.f_frsize;
    space->free_bytes = status.f_bavail * status.f_frsize;
    return 0;
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * TFS_SECOND_US + now.tv_nsec / 1000;
}

static int64_t wall_us(UNUSED_ENV)
{
    return read_clock(CLOCK_REALTIME);
}

static int64_t monotonic_us(UNUSED_ENV)
{
    return read_clock(CLOCK_MONOTONIC);
}

static uint64_t random_bits(UNUSED_ENV)
{
    uint64_t bits;
    arc4random_buf(&bits, sizeof bits);
    return bits;
}

struct tfs_thread {
    pthread_t id;
    void (*run)(void *);
    void *context;
    sem_t begun;
};

static void *run_thread(void *argument)
{
    struct tfs_thread *thread = argument;
    sem_post(&thread->begun);
    thread->run(thread->context);
    return NULL;
}

static int spawn(UNUSED_ENV, const char *name, void (*run)(void *), void *context,
                 struct tfs_thread **out)
{
    struct tfs_thread *thread = malloc(sizeof *thread);
    if (thread == NULL)
        return ENOMEM;
    *thread = (struct tfs_thread){.run = run, .context = context};
    sem_init(&thread->begun, 0, 0);

    /* Signals are for the main thread, and a new thread inherits this mask. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int code = pthread_create(&thread->id, NULL, run_thread, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code != 0) {
        free(thread);
        return code;
    }
    /* A thread that is starting may hold an allocator's lock, which a fork would copy. */
    while (sem_wait(&thread->begun) != 0 && errno == EINTR)
        continue;
    pthread_setname_np(thread->id, name);
    *out = thread;
    return 0;
}

static void join(UNUSED_ENV, struct tfs_thread *thread)
{
    pthread_join(thread->id, NULL);
    free(thread);
}

static void monitor_lock(struct tfs_monitor *monitor)
{
    pthread_mutex_lock(&monitor->mutex);
}

static void monitor_unlock(struct tfs_monitor *monitor)
{
    pthread_mutex_unlock(&monitor->mutex);
}

static void monitor_wait(struct tfs_monitor *monitor, int64_t deadline_us)
{
    if (deadline_us == TFS_NO_DEADLINE) {
        pthread_cond_wait(&monitor->condition, &monitor->mutex);
        return;
    }
    struct timespec deadline = {deadline_us / TFS_SECOND_US, deadline_us % TFS_SECOND_US * 1000};
    pthread_cond_clockwait(&monitor->condition, &monitor->mutex, CLOCK_MONOTONIC, &deadline);
}

static void monitor_wake(struct tfs_monitor *monitor, bool all)
{
    if (all)
        pthread_cond_broadcast(&monitor->condition);
    else
        pthread_cond_signal(&monitor->condition);
}

struct tfs_env tfs_env_system(void)
{
    return (struct tfs_env){
        .open = disk_open,
        .close = disk_close,
        .read = disk_read,
        .write = disk_write,
        .sync = disk_sync,
        .write_back = disk_write_back,
        .size = disk_size,
        .truncate = disk_truncate,
        .punch = disk_punch,
        .claim = disk_claim,
        .rename = disk_rename,
        .remove = disk_remove,
        .make_directory = disk_make_directory,
        .sync_directory = disk_sync_directory,
        .list = disk_list,
        .space = disk_space,
        .wall_us = wall_us,
        .monotonic_us = monotonic_us,
        .random = random_bits,
        .spawn = spawn,
        .join = join,
        .lock = monitor_lock,
        .unlock = monitor_unlock,
        .wait = monitor_wait,
        .wake = monitor_wake,
        .open_network = tfs_network_open_system,
    };
}
