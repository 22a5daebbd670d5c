#include "support/faulty_disk.h"

#include "support/unit.h"
#include "support/unsynced.h"

#include <pthread.h>
#include <unistd.h>

struct faulty_disk {
    struct tfs_env env;
    struct tfs_env real;
    pthread_mutex_t mutex; /* guards the rest, and is held through each call */
    struct faulty_plan plan;
    struct faulty_counts counts;
    struct unsynced unsynced;
};

static struct faulty_disk *enter(struct tfs_env *env)
{
    struct faulty_disk *disk = TFS_CONTAINER(env, struct faulty_disk, env);
    pthread_mutex_lock(&disk->mutex);
    return disk;
}

static int leave(struct faulty_disk *disk, int code)
{
    pthread_mutex_unlock(&disk->mutex);
    return code;
}

/* The code that this call must fail with, or 0. */
static int fault(struct faulty_disk *disk, unsigned kind)
{
    struct faulty_plan *plan = &disk->plan;
    if ((plan->kinds & kind) == 0)
        return 0;
    if (plan->nth > 1) {
        plan->nth--;
        return 0;
    }
    plan->kinds = plan->lasting ? plan->kinds : 0;
    disk->counts.faults++;
    return plan->code;
}

static int resize(struct faulty_disk *disk, int handle, uint64_t size)
{
    unsynced_bytes(&disk->unsynced, handle, size, unsynced_file_size(handle));
    return disk->real.truncate(&disk->real, handle, size);
}

static int create_file(struct faulty_disk *disk, const char *path, int *handle)
{
    if (disk->real.open(&disk->real, path, TFS_OPEN_WRITE, handle) == 0)
        return resize(disk, *handle, 0);
    unsynced_name(&disk->unsynced, path, NULL);
    return disk->real.open(&disk->real, path, TFS_OPEN_CREATE, handle);
}

static int disk_open(struct tfs_env *env, const char *path, enum tfs_open_mode mode, int *handle)
{
    struct faulty_disk *disk = enter(env);
    bool makes = mode == TFS_OPEN_CREATE || mode == TFS_OPEN_SCRATCH;
    int code = fault(disk, makes ? FAULTY_GROW : FAULTY_READ);
    if (code == 0)
        code = mode == TFS_OPEN_CREATE ? create_file(disk, path, handle)
                                       : disk->real.open(&disk->real, path, mode, handle);
    disk->counts.open_files += code == 0;
    return leave(disk, code);
}

static void disk_close(struct tfs_env *env, int handle)
{
    struct faulty_disk *disk = enter(env);
    disk->real.close(&disk->real, handle);
    disk->counts.open_files--;
    leave(disk, 0);
}

static int disk_read(struct tfs_env *env, int handle, uint64_t offset, void *data, size_t size)
{
    struct faulty_disk *disk = enter(env);
    int code = fault(disk, FAULTY_READ);
    return leave(disk, code ? code : disk->real.read(&disk->real, handle, offset, data, size));
}

static int disk_write(struct tfs_env *env, int handle, uint64_t offset, const void *data,
                      size_t size)
{
    struct faulty_disk *disk = enter(env);
    uint64_t end = offset + size;
    int code = fault(disk, end > unsynced_file_size(handle) ? FAULTY_GROW : FAULTY_CHANGE);
    if (code != 0) {
        /* Only the first failure gets some whole sectors through. */
        end = disk->counts.faults == 1 ? offset + unit_below(&disk->unsynced.seed, size + 1) : 0;
        end -= end % UNSYNCED_SECTOR_BYTES;
    }
    if (end <= offset)
        return leave(disk, code);
    unsynced_bytes(&disk->unsynced, handle, offset, end);
    int written = disk->real.write(&disk->real, handle, offset, data, end - offset);
    return leave(disk, code ? code : written);
}

static int disk_sync(struct tfs_env *env, int handle)
{
    struct faulty_disk *disk = enter(env);
    int code = fault(disk, FAULTY_SYNC);
    if (code == 0)
        unsynced_sync_file(&disk->unsynced, handle);
    disk->counts.syncs++;
    return leave(disk, code);
}

static int disk_size(struct tfs_env *env, int handle, uint64_t *size)
{
    struct faulty_disk *disk = enter(env);
    int code = fault(disk, FAULTY_READ);
    return leave(disk, code ? code : disk->real.size(&disk->real, handle, size));
}

static int disk_truncate(struct tfs_env *env, int handle, uint64_t size)
{
    struct faulty_disk *disk = enter(env);
    int code = fault(disk, FAULTY_CHANGE);
    return leave(disk, code ? code : resize(disk, handle, size));
}

static int disk_punch(struct tfs_env *env, int handle, uint64_t offset, uint64_t size)
{
    struct faulty_disk *disk = enter(env);
    int code = fault(disk, FAULTY_CHANGE);
    if (code == 0)
        unsynced_bytes(&disk->unsynced, handle, offset, offset + size);
    return leave(disk, code ? code : disk->real.punch(&disk->real, handle, offset, size));
}

static int disk_rename(struct tfs_env *env, const char *from, const char *to)
{
    struct faulty_disk *disk = enter(env);
    int code = fault(disk, FAULTY_CHANGE);
    if (code == 0 && access(from, F_OK) == 0)
        unsynced_name(&disk->unsynced, to, from);
    return leave(disk, code ? code : disk->real.rename(&disk->real, from, to));
}

static int disk_remove(struct tfs_env *env, const char *path)
{
    struct faulty_disk *disk = enter(env);
    int code = fault(disk, FAULTY_CHANGE);
    if (code == 0 && access(path, F_OK) == 0)
        unsynced_name(&disk->unsynced, path, NULL);
    return leave(disk, code ? code : disk->real.remove(&disk->real, path));
}

static int disk_make_directory(struct tfs_env *env, const char *path)
{
    struct faulty_disk *disk = enter(env);
    int code = fault(disk, access(path, F_OK) == 0 ? FAULTY_READ : FAULTY_GROW);
    return leave(disk, code ? code : disk->real.make_directory(&disk->real, path));
}

static int disk_sync_directory(struct tfs_env *env, const char *path)
{
    struct faulty_disk *disk = enter(env);
    int code = fault(disk, FAULTY_SYNC);
    if (code == 0)
        unsynced_sync_directory(&disk->unsynced, path);
    disk->counts.syncs++;
    return leave(disk, code);
}

static int disk_list(struct tfs_env *env, const char *path, int (*visit)(void *, const char *),
                     void *context)
{
    struct faulty_disk *disk = enter(env);
    /* `visit` may use the disk. */
    int code = leave(disk, fault(disk, FAULTY_READ));
    return code ? code : disk->real.list(&disk->real, path, visit, context);
}

static int skip_sync(struct tfs_env *env, int handle)
{
    (void)env, (void)handle;
    return 0;
}

static int skip_sync_directory(struct tfs_env *env, const char *path)
{
    (void)env, (void)path;
    return 0;
}

static void skip_write_back(struct tfs_env *env, int handle, uint64_t offset, uint64_t size)
{
    (void)env, (void)handle, (void)offset, (void)size;
}

void faulty_disk_skip_syncs(struct tfs_env *env)
{
    env->sync = skip_sync;
    env->sync_directory = skip_sync_directory;
    env->write_back = skip_write_back;
}

struct faulty_disk *faulty_disk_create(uint64_t seed)
{
    struct faulty_disk *disk = malloc(sizeof *disk);
    if (disk == NULL)
        abort();
    *disk = (struct faulty_disk){
        .env = tfs_env_system(),
        .real = tfs_env_system(),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .unsynced.seed = seed,
    };
    disk->env.open = disk_open;
    disk->env.close = disk_close;
    disk->env.read = disk_read;
    disk->env.write = disk_write;
    disk->env.sync = disk_sync;
    disk->env.write_back = skip_write_back;
    disk->env.size = disk_size;
    disk->env.truncate = disk_truncate;
    disk->env.punch = disk_punch;
    disk->env.rename = disk_rename;
    disk->env.remove = disk_remove;
    disk->env.make_directory = disk_make_directory;
    disk->env.sync_directory = disk_sync_directory;
    disk->env.list = disk_list;
    return disk;
}

void faulty_disk_destroy(struct faulty_disk *disk)
{
    if (disk != NULL)
        unsynced_destroy(&disk->unsynced);
    free(disk);
}

struct tfs_env *faulty_disk_env(struct faulty_disk *disk)
{
    return &disk->env;
}

void faulty_disk_plan(struct faulty_disk *disk, struct faulty_plan plan)
{
    enter(&disk->env);
    disk->plan = plan;
    disk->counts.faults = 0;
    leave(disk, 0);
}

void faulty_disk_cut_power(struct faulty_disk *disk, uint64_t nth)
{
    faulty_disk_plan(disk, (struct faulty_plan){FAULTY_ANY, nth, EIO, true});
}

void faulty_disk_crash(struct faulty_disk *disk)
{
    assert_int_equal(faulty_disk_counts(disk).open_files, 0);
    unsynced_crash(&disk->unsynced);
    faulty_disk_plan(disk, (struct faulty_plan){0});
}

struct faulty_counts faulty_disk_counts(struct faulty_disk *disk)
{
    enter(&disk->env);
    struct faulty_counts counts = disk->counts;
    leave(disk, 0);
    return counts;
}
