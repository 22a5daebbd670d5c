#include "sim/env/disk.h"

#include "sim/env/machine.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A name, and the directory in which it is or would be. */
struct place {
    struct sim_inode *directory, *inode;
    char name[NAME_MAX + 1];
};

static struct sim_disk *disk_of(struct tfs_env *env)
{
    return &sim_process_of(env)->machine->disk;
}

static int locate(struct sim_disk *disk, const char *path, struct place *place)
{
    place->directory = NULL;
    place->inode = disk->root;
    while (*(path += strspn(path, "/")) != '\0') {
        size_t size = strcspn(path, "/");
        if (place->inode == NULL || !place->inode->is_directory)
            return place->inode == NULL ? ENOENT : ENOTDIR;
        if (size > NAME_MAX)
            return ENAMETOOLONG;
        *(char *)mempcpy(place->name, path, size) = '\0';
        place->directory = place->inode;
        place->inode = sim_inode_find(place->directory, place->name);
        path += size;
    }
    return 0;
}

struct sim_inode *sim_disk_find(struct sim_disk *disk, const char *path)
{
    struct place place;
    return locate(disk, path, &place) == 0 ? place.inode : NULL;
}

int sim_disk_enter(struct sim_process *process, enum sim_call call)
{
    struct sim_disk *disk = &process->machine->disk;
    if (call == SIM_CALL_SYNC && disk->sync_us > 0 && !process->dead)
        sim_sleep(sim_spread(1 + disk->sync_us / 16, disk->sync_us));
    else
        sim_preempt();
    if (call != SIM_CALL_READ)
        sim_process_age(process, &process->changes_to_live);
    int code = process->dead || disk->intercept == NULL ? 0 : disk->intercept(disk->context, call);
    if (code != 0 && call == SIM_CALL_SYNC)
        sim_count(SIM_FAILED_SYNC);
    return process->dead ? EIO : code;
}

static int enter_path(struct tfs_env *env, enum sim_call call, const char *path,
                      struct place *place)
{
    TFS_TRY(sim_disk_enter(sim_process_of(env), call));
    return locate(disk_of(env), path, place);
}

static struct sim_handle *handle_of(struct tfs_env *env, int handle)
{
    struct sim_process *process = sim_process_of(env);
    if ((size_t)handle >= process->handles.count || !process->handles.items[handle].open)
        sim_fail("handle %d is not open", handle);
    return &process->handles.items[handle];
}

/* The inode is NULL only if the process is dead. */
static int enter_file(struct tfs_env *env, enum sim_call call, int handle, struct sim_inode **inode)
{
    int code = sim_disk_enter(sim_process_of(env), call);
    *inode = handle_of(env, handle)->inode;
    return call == SIM_CALL_CHANGE && !handle_of(env, handle)->writable ? EBADF : code;
}

static uint64_t free_bytes(const struct sim_disk *disk)
{
    return disk->room_bytes > disk->used_bytes ? disk->room_bytes - disk->used_bytes : 0;
}

static int no_space(void)
{
    sim_count(SIM_NO_SPACE);
    return ENOSPC;
}

static int create(struct sim_disk *disk, struct place *place, bool is_directory)
{
    if (free_bytes(disk) == 0)
        return no_space();
    place->inode = sim_inode_create(disk, is_directory);
    sim_inode_link(place->directory, place->name, place->inode, false);
    sim_inode_release(place->inode);
    return 0;
}

static int disk_open(struct tfs_env *env, const char *path, enum tfs_open_mode mode, int *handle)
{
    struct sim_process *process = sim_process_of(env);
    struct place place;
    TFS_TRY(
        enter_path(env, mode >= TFS_OPEN_CREATE ? SIM_CALL_CHANGE : SIM_CALL_READ, path, &place));
    if (place.inode == NULL && mode == TFS_OPEN_CREATE)
        TFS_TRY(create(disk_of(env), &place, false));
    if (place.inode == NULL)
        return ENOENT;
    if (mode != TFS_OPEN_READ && place.inode->is_directory != (mode == TFS_OPEN_SCRATCH))
        return place.inode->is_directory ? EISDIR : ENOTDIR;
    if (mode == TFS_OPEN_CREATE && place.inode->size > 0)
        sim_inode_truncate(place.inode, 0);
    size_t at = 0;
    while (at < process->handles.count && process->handles.items[at].open)
        at++;
    if (at == process->handles.count)
        SIM_PUSH(&process->handles, (struct sim_handle){0});
    process->handles.items[at] = (struct sim_handle){
        .open = true,
        .writable = mode != TFS_OPEN_READ,
        .inode = mode == TFS_OPEN_SCRATCH ? sim_inode_create(disk_of(env), false)
                                          : sim_inode_retain(place.inode),
    };
    *handle = (int)at;
    return 0;
}

static void let_go(struct sim_handle *handle)
{
    if (handle->claims)
        handle->inode->claimed = handle->claims = false;
    sim_inode_release(handle->inode);
    handle->inode = NULL;
}

static void disk_close(struct tfs_env *env, int handle)
{
    let_go(handle_of(env, handle));
    handle_of(env, handle)->open = false;
}

static int disk_read(struct tfs_env *env, int handle, uint64_t offset, void *data, size_t size)
{
    struct sim_inode *inode;
    TFS_TRY(enter_file(env, SIM_CALL_READ, handle, &inode));
    if (size == 0)
        return 0;
    if (offset > inode->size || size > inode->size - offset)
        return ENODATA;
    memcpy(data, inode->bytes + offset, size);
    return 0;
}

static int disk_write(struct tfs_env *env, int handle, uint64_t offset, const void *data,
                      size_t size)
{
    struct sim_inode *inode;
    int code = enter_file(env, SIM_CALL_CHANGE, handle, &inode);
    if (inode == NULL || code == EBADF)
        return code;
    uint64_t limit = inode->size + free_bytes(inode->disk);
    if (code != 0) {
        /* The kernel copies whole pages, so only a write that grows the file ends just anywhere. */
        uint64_t end = offset + sim_below(size);
        end -= end < inode->size ? end % SIM_SECTOR_BYTES : 0;
        size = end > offset ? end - offset : 0;
    }
    if (offset + size > limit) {
        size = limit > offset ? limit - offset : 0;
        code = no_space();
    }
    sim_trace_bytes(data, size);
    sim_inode_write(inode, offset, data, size);
    return code;
}

static int disk_sync(struct tfs_env *env, int handle)
{
    struct sim_inode *inode;
    int code = enter_file(env, SIM_CALL_SYNC, handle, &inode);
    if (code == 0)
        sim_inode_sync(inode);
    else if (inode != NULL && !inode->is_directory)
        sim_inode_lose(inode, true);
    return code;
}

static void disk_write_back(struct tfs_env *env, int handle, uint64_t offset, uint64_t size)
{
    handle_of(env, handle);
    sim_trace(offset + size);
}

static int disk_size(struct tfs_env *env, int handle, uint64_t *size)
{
    struct sim_inode *inode;
    struct stat status;
    TFS_TRY(enter_file(env, SIM_CALL_READ, handle, &inode));
    bool is_real = inode->real_file >= 0 && fstat(inode->real_file, &status) == 0;
    *size = is_real ? (uint64_t)status.st_size : inode->size;
    return 0;
}

static int disk_truncate(struct tfs_env *env, int handle, uint64_t size)
{
    struct sim_inode *inode;
    TFS_TRY(enter_file(env, SIM_CALL_CHANGE, handle, &inode));
    if (inode->real_file >= 0)
        return ftruncate(inode->real_file, (off_t)size) == 0 ? 0 : errno;
    sim_inode_truncate(inode, size);
    return 0;
}

static int disk_punch(struct tfs_env *env, int handle, uint64_t offset, uint64_t size)
{
    struct sim_inode *inode;
    TFS_TRY(enter_file(env, SIM_CALL_CHANGE, handle, &inode));
    sim_inode_punch(inode, offset, size);
    return 0;
}

static int disk_claim(struct tfs_env *env, int handle)
{
    struct sim_inode *inode;
    TFS_TRY(enter_file(env, SIM_CALL_READ, handle, &inode));
    if (inode->claimed && !handle_of(env, handle)->claims)
        return EWOULDBLOCK;
    inode->claimed = handle_of(env, handle)->claims = true;
    return 0;
}

static int disk_rename(struct tfs_env *env, const char *from, const char *to)
{
    struct place source;
    struct place target;
    TFS_TRY(enter_path(env, SIM_CALL_CHANGE, from, &source));
    TFS_TRY(locate(disk_of(env), to, &target));
    if (source.inode == NULL)
        return ENOENT;
    sim_inode_link(target.directory, target.name, source.inode, false);
    sim_inode_link(source.directory, source.name, NULL, source.directory == target.directory);
    return 0;
}

static int disk_remove(struct tfs_env *env, const char *path)
{
    struct place place;
    TFS_TRY(enter_path(env, SIM_CALL_CHANGE, path, &place));
    if (place.inode == NULL || place.inode->entries.count > 0)
        return place.inode == NULL ? ENOENT : ENOTEMPTY;
    /* Its room is free at once, though a power cut may bring it back. */
    if (place.inode->references == 1) {
        disk_of(env)->used_bytes -= place.inode->size - place.inode->punched_bytes;
        place.inode->punched_bytes = place.inode->size;
    }
    sim_inode_link(place.directory, place.name, NULL, false);
    return 0;
}

static int disk_make_directory(struct tfs_env *env, const char *path)
{
    struct place place;
    TFS_TRY(enter_path(env, SIM_CALL_CHANGE, path, &place));
    return place.inode != NULL ? EEXIST : create(disk_of(env), &place, true);
}

static int enter_directory(struct tfs_env *env, enum sim_call call, const char *path,
                           struct place *place)
{
    TFS_TRY(enter_path(env, call, path, place));
    return place->inode == NULL ? ENOENT : place->inode->is_directory ? 0 : ENOTDIR;
}

static int disk_sync_directory(struct tfs_env *env, const char *path)
{
    struct place place;
    TFS_TRY(enter_directory(env, SIM_CALL_SYNC, path, &place));
    sim_inode_sync(place.inode);
    return 0;
}

/* The names are copied first, since `visit` may change the directory. */
static int disk_list(struct tfs_env *env, const char *path, int (*visit)(void *, const char *),
                     void *context)
{
    struct place place;
    TFS_TRY(enter_directory(env, SIM_CALL_READ, path, &place));
    size_t count = place.inode->entries.count;
    char(*names)[NAME_MAX + 1] = sim_allocate((count + 1) * sizeof *names);
    for (size_t i = 0; i < count; i++)
        strncpy(names[i], place.inode->entries.items[i].name, NAME_MAX);
    int code = 0;
    for (size_t i = 0; code == 0 && i < count; i++)
        code = visit(context, names[i]);
    free(names);
    return code;
}

static int disk_space(struct tfs_env *env, const char *path, struct tfs_space *space)
{
    (void)path;
    *space = (struct tfs_space){SIM_DISK_BYTES, free_bytes(disk_of(env))};
    return 0;
}

void sim_disk_provide(struct tfs_env *env)
{
    env->open = disk_open;
    env->close = disk_close;
    env->read = disk_read;
    env->write = disk_write;
    env->sync = disk_sync;
    env->write_back = disk_write_back;
    env->size = disk_size;
    env->truncate = disk_truncate;
    env->punch = disk_punch;
    env->claim = disk_claim;
    env->rename = disk_rename;
    env->remove = disk_remove;
    env->make_directory = disk_make_directory;
    env->sync_directory = disk_sync_directory;
    env->list = disk_list;
    env->space = disk_space;
}

void sim_disk_init(struct sim_disk *disk)
{
    *disk = (struct sim_disk){.room_bytes = SIM_DISK_BYTES};
    disk->root = sim_inode_create(disk, true);
}

void sim_disk_destroy(struct sim_disk *disk)
{
    sim_inode_release(disk->root);
}

void sim_disk_wipe(struct sim_disk *disk)
{
    sim_inode_release(disk->root);
    disk->root = sim_inode_create(disk, true);
}

/* Much of a file may be zeros that are yet to be used, so it prefers a byte that is not one. */
bool sim_disk_flip_bit(struct sim_disk *disk, const char *directory)
{
    enum {
        MAX_TRIES = 256
    };
    const struct sim_inode *folder = sim_disk_find(disk, directory);
    for (size_t i = 0; folder != NULL && folder->entries.count > 0 && i < MAX_TRIES; i++) {
        const struct sim_entry *entry = &folder->entries.items[sim_below(folder->entries.count)];
        size_t offset = sim_below(entry->inode->size);
        if (entry->inode->size == 0 || (entry->inode->bytes[offset] == 0 && !sim_one_in(64)))
            continue;
        ((uint8_t *)entry->inode->bytes)[offset] ^= 1 << sim_below(CHAR_BIT);
        sim_log("a bit flips at byte %zu of %s/%s", offset, directory, entry->name);
        sim_count(SIM_FLIPPED_BIT);
        return true;
    }
    return false;
}

void sim_disk_let_go(struct sim_process *process)
{
    for (size_t i = 0; i < process->handles.count; i++)
        let_go(&process->handles.items[i]);
}

void sim_disk_lose_power(struct sim_disk *disk)
{
    sim_inode_lose(disk->root, false);
}

void sim_disk_expect_closed(const struct sim_process *process)
{
    for (size_t i = 0; i < process->handles.count; i++) {
        if (process->handles.items[i].open)
            sim_fail("%s has left a file open", process->machine->name);
    }
}
