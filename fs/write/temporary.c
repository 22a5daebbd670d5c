#include "fs/write/temporary.h"

#include "base/file.h"
#include "base/monitor.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <utlist.h>

/* mkstemp puts in six. */
enum {
    MIN_RANDOM_CHARACTERS = 6
};

struct tfs_temporary {
    struct tfs_temporaries *all;
    struct tfs_process maker;
    uint64_t id;
    /* Guarded by the set's lock. */
    struct tfs_temporary *next;
    size_t opens;
    struct tfs_folder folder;
    char name[NAME_MAX + 1]; /* empty if it has none */
    /* Guarded by its own lock, which is held through its I/O. */
    struct tfs_monitor monitor;
    struct tfs_file *file;
    struct tfs_temporary_stat stat;
    bool committed;
};

struct tfs_temporaries {
    struct tfs_runtime *runtime;
    struct tfs_monitor monitor; /* guards the rest */
    struct tfs_temporary *files;
    size_t count;
    uint64_t last_id;
};

bool tfs_name_is_temporary(const char *name)
{
    static const char *const shapes[] = {".*", "*~", "*.tmp", "*.part"};
    for (size_t i = 0; i < TFS_COUNT(shapes); i++) {
        if (fnmatch(shapes[i], name, 0) == 0)
            return true;
    }
    bool prefixed = strncmp(name, "sed", 3) == 0 || strncmp(name, "tmp", 3) == 0;
    return prefixed && strlen(name + 3) >= MIN_RANDOM_CHARACTERS &&
           fnmatch("*[!A-Za-z0-9_]*", name, 0) == FNM_NOMATCH;
}

int tfs_temporaries_create(struct tfs_runtime *runtime, struct tfs_temporaries **out,
                           struct tfs_error *error)
{
    *out = calloc(1, sizeof **out);
    if (*out == NULL)
        return tfs_no_memory(error);
    (*out)->runtime = runtime;
    tfs_monitor_init(&(*out)->monitor, runtime->env);
    return 0;
}

static void destroy_files(struct tfs_temporary *files)
{
    while (files != NULL) {
        struct tfs_temporary *next = files->next;
        tfs_file_close(files->file);
        free(files);
        files = next;
    }
}

void tfs_temporaries_destroy(struct tfs_temporaries *all)
{
    if (all != NULL)
        destroy_files(all->files);
    free(all);
}

/* Freeing a large file's space is slow, so that is done outside the lock. */
static void unlock_and_collect(struct tfs_temporaries *all)
{
    struct tfs_temporary *dead = NULL;
    for (struct tfs_temporary **link = &all->files; *link != NULL;) {
        struct tfs_temporary *file = *link;
        if (file->opens > 0 || file->name[0] != '\0') {
            link = &file->next;
            continue;
        }
        *link = file->next;
        LL_PREPEND(dead, file);
        all->count--;
    }
    tfs_unlock(&all->monitor);
    destroy_files(dead);
}

int tfs_temporaries_list(struct tfs_temporaries *all, struct tfs_folder folder,
                         int (*visit)(void *context, const char *name, uint64_t id), void *context)
{
    int code = 0;
    tfs_lock(&all->monitor);
    for (struct tfs_temporary *file = all->files; file != NULL && code == 0; file = file->next) {
        if (file->folder.serial == folder.serial && file->name[0] != '\0')
            code = visit(context, file->name, file->id);
    }
    tfs_unlock(&all->monitor);
    return code;
}

void tfs_temporaries_drop_table(struct tfs_temporaries *all, uint64_t table_id)
{
    tfs_lock(&all->monitor);
    for (struct tfs_temporary *file = all->files; file != NULL; file = file->next) {
        if (file->folder.table_id == table_id)
            file->name[0] = '\0';
    }
    unlock_and_collect(all);
}

bool tfs_temporaries_backing_up(struct tfs_temporaries *all, struct tfs_caller *caller)
{
    struct tfs_process process = tfs_caller_process(caller);
    bool found = false;
    tfs_lock(&all->monitor);
    for (struct tfs_temporary *file = all->files; file != NULL && !found; file = file->next) {
        found = file->opens > 0 && tfs_process_equal(file->maker, process) &&
                fnmatch("*~", file->name, 0) == 0;
    }
    tfs_unlock(&all->monitor);
    return found;
}

static bool is_named_after(const char *name, const char *target)
{
    size_t size = strlen(target);
    name += strncmp(name, "tmp_", 4) == 0 ? 4 : name[0] == '.';
    return strncmp(name, target, size) == 0 && (name[size] == '\0' || name[size] == '.');
}

bool tfs_temporaries_replacing(struct tfs_temporaries *all, struct tfs_caller *caller,
                               struct tfs_folder folder, const char *target)
{
    struct tfs_process process = tfs_caller_process(caller);
    bool found = false;
    tfs_lock(&all->monitor);
    for (struct tfs_temporary *file = all->files; file != NULL && !found; file = file->next) {
        found = file->folder.serial == folder.serial && tfs_process_equal(file->maker, process) &&
                is_named_after(file->name, target);
    }
    tfs_unlock(&all->monitor);
    return found;
}

static int enrol(struct tfs_temporaries *all, struct tfs_temporary *file, struct tfs_error *error)
{
    tfs_lock(&all->monitor);
    bool room = all->count < TFS_MAX_TEMPORARIES;
    if (room) {
        file->id = file->stat.id = ++all->last_id;
        LL_APPEND(all->files, file);
        all->count++;
    }
    tfs_unlock(&all->monitor);
    return room ? 0
                : tfs_fail(error, EFBIG, "the mount holds %d temporary files, which is the limit",
                           TFS_MAX_TEMPORARIES);
}

int tfs_temporary_make(struct tfs_temporaries *all, struct tfs_caller *caller, uint32_t mode,
                       struct tfs_temporary **out, struct tfs_error *error)
{
    struct tfs_runtime *runtime = all->runtime;
    struct tfs_temporary *file = calloc(1, sizeof *file);
    if (file == NULL)
        return tfs_no_memory(error);
    file->all = all;
    file->maker = tfs_caller_process(caller);
    file->opens = 1;
    file->stat.ownership = (struct tfs_ownership){caller->user, caller->group, mode};
    file->stat.modified_us = tfs_wall_us(runtime);
    tfs_monitor_init(&file->monitor, runtime->env);

    int code = tfs_file_open(runtime->env, runtime->scratch_directory, TFS_OPEN_SCRATCH,
                             &file->file, error);
    if (code == 0)
        code = enrol(all, file, error);
    if (code != 0) {
        destroy_files(file);
        return code;
    }
    *out = file;
    return 0;
}

int tfs_temporary_open(struct tfs_temporaries *all, uint64_t id, struct tfs_temporary **out,
                       struct tfs_error *error)
{
    tfs_lock(&all->monitor);
    LL_SEARCH_SCALAR(all->files, *out, id, id);
    if (*out != NULL)
        (*out)->opens++;
    tfs_unlock(&all->monitor);
    return *out != NULL ? 0 : tfs_fail(error, ENOENT, "the temporary file has been removed");
}

void tfs_temporary_close(struct tfs_temporary *temporary)
{
    if (temporary == NULL)
        return;
    tfs_lock(&temporary->all->monitor);
    temporary->opens--;
    unlock_and_collect(temporary->all);
}

int tfs_temporary_name(struct tfs_temporary *temporary, struct tfs_folder folder, const char *name,
                       struct tfs_error *error)
{
    struct tfs_temporaries *all = temporary->all;
    if (strlen(name) > NAME_MAX)
        return tfs_fail(error, ENAMETOOLONG, "a file's name may have at most %d bytes", NAME_MAX);
    tfs_lock(&all->monitor);
    for (struct tfs_temporary *file = all->files; file != NULL; file = file->next) {
        if (file->folder.serial == folder.serial && strcmp(file->name, name) == 0)
            file->name[0] = '\0';
    }
    temporary->folder = folder;
    memcpy(temporary->name, name, strlen(name) + 1);
    unlock_and_collect(all);
    return 0;
}

void tfs_temporary_unname(struct tfs_temporary *temporary, bool committed)
{
    tfs_lock(&temporary->monitor);
    temporary->committed = committed;
    tfs_unlock(&temporary->monitor);
    tfs_lock(&temporary->all->monitor);
    temporary->name[0] = '\0';
    tfs_unlock(&temporary->all->monitor);
}

struct tfs_temporary_stat tfs_temporary_stat(struct tfs_temporary *temporary)
{
    tfs_lock(&temporary->monitor);
    struct tfs_temporary_stat stat = temporary->stat;
    tfs_unlock(&temporary->monitor);
    return stat;
}

void tfs_temporary_own(struct tfs_temporary *temporary, struct tfs_ownership change)
{
    tfs_lock(&temporary->monitor);
    temporary->stat.ownership = tfs_ownership_changed(temporary->stat.ownership, change);
    tfs_unlock(&temporary->monitor);
}

void tfs_temporary_set_origin(struct tfs_temporary *temporary, struct tfs_origin origin)
{
    tfs_lock(&temporary->monitor);
    temporary->stat.origin = origin;
    tfs_unlock(&temporary->monitor);
}

int tfs_temporary_read(struct tfs_temporary *temporary, uint64_t offset, char *data, size_t size,
                       size_t *got, struct tfs_error *error)
{
    tfs_lock(&temporary->monitor);
    *got = offset < temporary->stat.size ? TFS_MIN(size, temporary->stat.size - offset) : 0;
    int code = *got == 0 ? 0 : tfs_file_read(temporary->file, offset, data, *got, error);
    tfs_unlock(&temporary->monitor);
    return code;
}

static int begin_change(struct tfs_temporary *temporary, struct tfs_error *error)
{
    if (temporary->committed) {
        return tfs_fail(error, EACCES,
                        "a temporary file was written after its rename, which was the commit; "
                        "close it before renaming it");
    }
    temporary->stat.modified_us = tfs_wall_us(temporary->all->runtime);
    temporary->stat.origin = (struct tfs_origin){0};
    return 0;
}

int tfs_temporary_write(struct tfs_temporary *temporary, uint64_t offset, struct tfs_slice bytes,
                        struct tfs_error *error)
{
    tfs_lock(&temporary->monitor);
    offset = offset == TFS_AT_END ? temporary->stat.size : offset;
    int code = begin_change(temporary, error);
    if (code == 0)
        code = tfs_file_write(temporary->file, offset, bytes.data, bytes.size, error);
    if (code == 0)
        temporary->stat.size = TFS_MAX(temporary->stat.size, offset + bytes.size);
    tfs_unlock(&temporary->monitor);
    return code;
}

int tfs_temporary_truncate(struct tfs_temporary *temporary, uint64_t size, struct tfs_error *error)
{
    tfs_lock(&temporary->monitor);
    int code = begin_change(temporary, error);
    if (code == 0)
        code = tfs_file_truncate(temporary->file, size, error);
    if (code == 0)
        temporary->stat.size = size;
    tfs_unlock(&temporary->monitor);
    return code;
}
