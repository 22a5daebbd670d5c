#include "support/unsynced.h"

#include "support/unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

struct sector {
    bool changed;
    char *before; /* NULL past the durable size, where it was zeros */
};

struct unsynced_file {
    ino_t inode;
    int handle; /* our own, which also keeps the inode from being reused */
    uint64_t durable_bytes;
    TFS_LIST(struct sector) sectors;
};

struct unsynced_name {
    char *directory;
    char *path;
    char *from;
    int replaced; /* the file that had the name, or -1 */
};

/* cmocka's assertions are for the main thread only. */
static void require(bool condition)
{
    if (!condition) {
        perror("faulty disk");
        abort();
    }
}

static struct stat status_of(int handle)
{
    struct stat status;
    require(fstat(handle, &status) == 0);
    return status;
}

uint64_t unsynced_file_size(int handle)
{
    return (uint64_t)status_of(handle).st_size;
}

static struct unsynced_file *find_file(struct unsynced *unsynced, ino_t inode)
{
    for (size_t i = 0; i < unsynced->files.count; i++)
        if (unsynced->files.items[i].inode == inode)
            return &unsynced->files.items[i];
    return NULL;
}

static void remember_sector(struct unsynced_file *file, size_t number)
{
    struct tfs_error error;
    while (file->sectors.count <= number)
        require(TFS_PUSH(&file->sectors, (struct sector){0}, &error) == 0);
    struct sector *sector = &file->sectors.items[number];
    uint64_t offset = (uint64_t)number * UNSYNCED_SECTOR_BYTES;
    if (!sector->changed && offset < file->durable_bytes) {
        sector->before = calloc(1, UNSYNCED_SECTOR_BYTES);
        require(sector->before != NULL &&
                pread(file->handle, sector->before, UNSYNCED_SECTOR_BYTES, (off_t)offset) >= 0);
    }
    sector->changed = true;
}

void unsynced_bytes(struct unsynced *unsynced, int handle, uint64_t begin, uint64_t end)
{
    struct tfs_error error;
    struct stat status = status_of(handle);
    struct unsynced_file *file = find_file(unsynced, status.st_ino);
    if (file == NULL && status.st_nlink == 0)
        return; /* a scratch file, which no crash leaves behind */
    if (file == NULL) {
        struct unsynced_file added = {status.st_ino, dup(handle), (uint64_t)status.st_size, {0}};
        require(added.handle >= 0 && TFS_PUSH(&unsynced->files, added, &error) == 0);
        file = &unsynced->files.items[unsynced->files.count - 1];
    }
    for (uint64_t at = begin; at < end; at += UNSYNCED_SECTOR_BYTES - at % UNSYNCED_SECTOR_BYTES)
        remember_sector(file, at / UNSYNCED_SECTOR_BYTES);
}

void unsynced_name(struct unsynced *unsynced, const char *path, const char *from)
{
    struct tfs_error error;
    struct stat status;
    if (stat(from != NULL ? from : path, &status) == 0 && S_ISDIR(status.st_mode))
        return;
    struct unsynced_name name = {
        .directory = strdup(path),
        .path = strdup(path),
        .from = from != NULL ? strdup(from) : NULL,
        .replaced = open(path, O_RDONLY | O_CLOEXEC),
    };
    require(name.directory != NULL && name.path != NULL && strchr(path, '/') != NULL);
    *strrchr(name.directory, '/') = '\0';
    require(TFS_PUSH(&unsynced->names, name, &error) == 0);
}

static void forget_file(struct unsynced_file *file)
{
    for (size_t i = 0; i < file->sectors.count; i++)
        free(file->sectors.items[i].before);
    free(file->sectors.items);
    close(file->handle);
}

static void forget_name(struct unsynced_name *name)
{
    free(name->directory);
    free(name->path);
    free(name->from);
    if (name->replaced >= 0)
        close(name->replaced);
}

void unsynced_sync_file(struct unsynced *unsynced, int handle)
{
    struct unsynced_file *file = find_file(unsynced, status_of(handle).st_ino);
    if (file == NULL)
        return;
    forget_file(file);
    *file = unsynced->files.items[--unsynced->files.count];
}

void unsynced_sync_directory(struct unsynced *unsynced, const char *directory)
{
    size_t kept = 0;
    for (size_t i = 0; i < unsynced->names.count; i++) {
        if (strcmp(unsynced->names.items[i].directory, directory) == 0)
            forget_name(&unsynced->names.items[i]);
        else
            unsynced->names.items[kept++] = unsynced->names.items[i];
    }
    unsynced->names.count = kept;
}

static void crash_file(struct unsynced_file *file, uint64_t *seed)
{
    static const char zeros[UNSYNCED_SECTOR_BYTES];
    static const unsigned loss_percents[] = {0, 10, 50, 100};
    unsigned loss_percent = loss_percents[unit_below(seed, TFS_COUNT(loss_percents))];
    uint64_t size = unit_below(seed, 2) ? file->durable_bytes : unsynced_file_size(file->handle);
    for (size_t i = 0; i < file->sectors.count; i++) {
        const struct sector *sector = &file->sectors.items[i];
        if (sector->changed && unit_below(seed, 100) < loss_percent)
            require(pwrite(file->handle, sector->before != NULL ? sector->before : zeros,
                           sizeof zeros, (off_t)(i * sizeof zeros)) == sizeof zeros);
    }
    require(ftruncate(file->handle, (off_t)size) == 0);
}

static void undo_name(const struct unsynced_name *name)
{
    if (name->from != NULL)
        rename(name->path, name->from);
    else
        unlink(name->path);
    if (name->replaced < 0)
        return;
    int handle = open(name->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (handle < 0)
        return; /* its directory is gone */
    while (sendfile(handle, name->replaced, NULL, TFS_MIB) > 0)
        continue;
    close(handle);
}

void unsynced_crash(struct unsynced *unsynced)
{
    for (size_t i = 0; i < unsynced->files.count; i++)
        crash_file(&unsynced->files.items[i], &unsynced->seed);
    /* Going back in time, each directory stops at a change that reached the disk. */
    while (unsynced->names.count > 0) {
        struct unsynced_name name = unsynced->names.items[--unsynced->names.count];
        if (unit_below(&unsynced->seed, 3) == 0)
            unsynced_sync_directory(unsynced, name.directory);
        else
            undo_name(&name);
        forget_name(&name);
    }
    unsynced_destroy(unsynced);
}

void unsynced_destroy(struct unsynced *unsynced)
{
    for (size_t i = 0; i < unsynced->files.count; i++)
        forget_file(&unsynced->files.items[i]);
    for (size_t i = 0; i < unsynced->names.count; i++)
        forget_name(&unsynced->names.items[i]);
    free(unsynced->files.items);
    free(unsynced->names.items);
    *unsynced = (struct unsynced){.seed = unsynced->seed};
}
