#include "base/file.h"

#include "base/list.h"
#include "base/order.h"

#include <ctype.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct tfs_file {
    struct tfs_env *env;
    int handle;
    char path[];
};

static int report(int code, const char *action, const char *path, struct tfs_error *error)
{
    if (code == 0)
        return 0;
    if (code == ENODATA)
        return tfs_fail(error, EIO, "cannot %s %s: it is shorter than it should be", action, path);
    /* EINVAL would pass for a verdict on a user's data. */
    return tfs_fail(error, code == EINVAL ? EIO : code, "cannot %s %s: %s", action, path,
                    strerrordesc_np(code));
}

int tfs_path_format(struct tfs_path *path, struct tfs_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(path->text, sizeof path->text, format, arguments);
    va_end(arguments);
    if (size < 0 || (size_t)size >= sizeof path->text)
        return tfs_fail(error, ENAMETOOLONG, "the path %.100s... is too long", path->text);
    return 0;
}

int tfs_file_open(struct tfs_env *env, const char *path, enum tfs_open_mode mode,
                  struct tfs_file **out, struct tfs_error *error)
{
    size_t path_bytes = strlen(path) + 1;
    struct tfs_file *file = malloc(sizeof *file + path_bytes);
    if (file == NULL)
        return tfs_no_memory(error);
    file->env = env;
    memcpy(file->path, path, path_bytes);
    int code = env->open(env, path, mode, &file->handle);
    if (code != 0) {
        free(file);
        return report(code, mode == TFS_OPEN_SCRATCH ? "make a file in" : "open", path, error);
    }
    *out = file;
    return 0;
}

void tfs_file_close(struct tfs_file *file)
{
    if (file != NULL)
        file->env->close(file->env, file->handle);
    free(file);
}

int tfs_file_read(struct tfs_file *file, uint64_t offset, void *data, size_t size,
                  struct tfs_error *error)
{
    int code = file->env->read(file->env, file->handle, offset, data, size);
    return report(code, "read", file->path, error);
}

int tfs_file_write(struct tfs_file *file, uint64_t offset, const void *data, size_t size,
                   struct tfs_error *error)
{
    int code = file->env->write(file->env, file->handle, offset, data, size);
    return report(code, "write", file->path, error);
}

int tfs_file_sync(struct tfs_file *file, struct tfs_error *error)
{
    return report(file->env->sync(file->env, file->handle), "sync", file->path, error);
}

void tfs_file_write_back(struct tfs_file *file, uint64_t offset, uint64_t size)
{
    file->env->write_back(file->env, file->handle, offset, size);
}

int tfs_file_size(struct tfs_file *file, uint64_t *size, struct tfs_error *error)
{
    return report(file->env->size(file->env, file->handle, size), "measure", file->path, error);
}

int tfs_file_truncate(struct tfs_file *file, uint64_t size, struct tfs_error *error)
{
    int code = file->env->truncate(file->env, file->handle, size);
    return report(code, "truncate", file->path, error);
}

int tfs_file_punch(struct tfs_file *file, uint64_t offset, uint64_t size, struct tfs_error *error)
{
    int code = file->env->punch(file->env, file->handle, offset, size);
    return report(code, "free space in", file->path, error);
}

int tfs_file_claim(struct tfs_file *file, struct tfs_error *error)
{
    return report(file->env->claim(file->env, file->handle), "lock", file->path, error);
}

static int read_whole(struct tfs_file *file, struct tfs_buffer *out, struct tfs_error *error)
{
    uint64_t size = 0;
    TFS_TRY(tfs_file_size(file, &size, error));
    char *room = tfs_buffer_reserve(out, size);
    if (room == NULL)
        return tfs_no_memory(error);
    TFS_TRY(tfs_file_read(file, 0, room, size, error));
    out->size += size;
    return 0;
}

int tfs_file_load(struct tfs_env *env, const char *path, struct tfs_buffer *out,
                  struct tfs_error *error)
{
    struct tfs_file *file = NULL;
    TFS_TRY(tfs_file_open(env, path, TFS_OPEN_READ, &file, error));
    int code = read_whole(file, out, error);
    tfs_file_close(file);
    return code;
}

static int sync_parent(struct tfs_env *env, const char *path, struct tfs_error *error)
{
    struct tfs_path copy;
    TFS_TRY(tfs_path_format(&copy, error, "%s", path));
    return tfs_directory_sync(env, dirname(copy.text), error);
}

int tfs_file_replace(struct tfs_env *env, const char *path, struct tfs_slice bytes,
                     struct tfs_error *error)
{
    struct tfs_path temporary;
    struct tfs_file *file = NULL;
    TFS_TRY(tfs_path_format(&temporary, error, "%s.tmp", path));
    TFS_TRY(tfs_file_open(env, temporary.text, TFS_OPEN_CREATE, &file, error));
    int code = tfs_file_write(file, 0, bytes.data, bytes.size, error);
    if (code == 0)
        code = tfs_file_sync(file, error);
    tfs_file_close(file);
    if (code == 0)
        code = report(env->rename(env, temporary.text, path), "replace", path, error);
    if (code != 0) {
        env->remove(env, temporary.text);
        return code;
    }
    if (sync_parent(env, path, error) != 0)
        return error->code = EIO;
    return 0;
}

int tfs_file_remove(struct tfs_env *env, const char *path, struct tfs_error *error)
{
    int code = env->remove(env, path);
    return report(code == ENOENT ? 0 : code, "remove", path, error);
}

int tfs_directory_make(struct tfs_env *env, const char *path, struct tfs_error *error)
{
    int code = env->make_directory(env, path);
    struct tfs_path parent;
    if (code == ENOENT && tfs_path_format(&parent, error, "%s", path) == 0) {
        const char *above = dirname(parent.text);
        if (strcmp(above, ".") != 0 && strcmp(above, path) != 0)
            TFS_TRY(tfs_directory_make(env, above, error));
        code = env->make_directory(env, path);
    }
    TFS_TRY(report(code == EEXIST ? 0 : code, "make", path, error));
    /* One that exists may have been made just before a crash. */
    return sync_parent(env, path, error);
}

int tfs_directory_sync(struct tfs_env *env, const char *path, struct tfs_error *error)
{
    return report(env->sync_directory(env, path), "sync", path, error);
}

struct numbering {
    const char *suffix;
    TFS_LIST(uint64_t) numbers;
};

static int add_number(void *context, const char *name)
{
    struct numbering *numbering = context;
    struct tfs_error error;
    char *end;
    uint64_t number = strtoull(name, &end, 10);
    if (!isdigit((unsigned char)name[0]) || strcmp(end, numbering->suffix) != 0)
        return 0;
    return TFS_PUSH(&numbering->numbers, number, &error);
}

int tfs_directory_numbers(struct tfs_env *env, const char *path, const char *suffix,
                          uint64_t **numbers, size_t *count, struct tfs_error *error)
{
    struct numbering numbering = {.suffix = suffix};
    int code = env->list(env, path, add_number, &numbering);
    if (code != 0) {
        free(numbering.numbers.items);
        return report(code, "list", path, error);
    }
    *numbers = numbering.numbers.items;
    *count = numbering.numbers.count;
    if (*count > 0)
        qsort(*numbers, *count, sizeof **numbers, tfs_compare_u64);
    return 0;
}
