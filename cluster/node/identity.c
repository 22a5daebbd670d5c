#include "cluster/node/identity.h"

#include "cluster/node/aside.h"

#define FILE_NAME "identity"
#define DISOWNED_NAME "identity.disowned"

enum {
    SECTOR_BYTES = 4096 /* the two copies share none */
};

static const struct tfs_format format = {"TFSIDENT", 1, "identity file"};

static void double_up(struct tfs_buffer *file)
{
    size_t half = (file->size + SECTOR_BYTES - 1) / SECTOR_BYTES * SECTOR_BYTES;
    char *room = tfs_buffer_reserve(file, 2 * half - file->size);
    if (room == NULL)
        return;
    memset(room, 0, half - file->size);
    memcpy(file->data + half, file->data, half);
    file->size = 2 * half;
}

int tfs_identity_save(struct tfs_env *env, const char *directory,
                      const struct tfs_identity *identity, struct tfs_error *error)
{
    struct tfs_path path;
    TFS_TRY(tfs_path_format(&path, error, "%s/" FILE_NAME, directory));
    struct tfs_buffer file = {0};
    tfs_header_put(&file, &format);
    size_t start = tfs_frame_begin(&file);
    tfs_buffer_put_u64(&file, identity->server_id);
    tfs_buffer_put_u64(&file, identity->cluster_id);
    tfs_buffer_put_u8(&file, identity->may_be_master);
    tfs_buffer_put_u8(&file, identity->has_catalog);
    tfs_buffer_put_varint(&file, identity->reconciled.revision);
    tfs_buffer_put_u64(&file, identity->reconciled.era);
    tfs_buffer_put_varint(&file, identity->founders.count);
    for (size_t i = 0; i < identity->founders.count; i++)
        tfs_buffer_put_varint(&file, identity->founders.ids[i]);
    tfs_cluster_encode(&file, &identity->cluster);
    tfs_frame_end(&file, start);
    double_up(&file);
    int code = tfs_buffer_check(&file, error);
    if (code == 0)
        code = tfs_file_replace(env, path.text, tfs_buffer_slice(&file), error);
    tfs_buffer_destroy(&file);
    return code;
}

static int decode(struct tfs_slice file, struct tfs_identity *identity, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(file);
    struct tfs_slice payload;
    TFS_TRY(tfs_header_read(&cursor, &format, error));
    if (!tfs_frame_read(&cursor, &payload))
        return tfs_fail(error, EIO, "it fails its checksum");
    cursor = tfs_cursor_of(payload);
    identity->server_id = tfs_cursor_u64(&cursor);
    identity->cluster_id = tfs_cursor_u64(&cursor);
    identity->may_be_master = tfs_cursor_u8(&cursor) != 0;
    identity->has_catalog = tfs_cursor_u8(&cursor) != 0;
    identity->reconciled.revision = tfs_cursor_varint(&cursor);
    identity->reconciled.era = tfs_cursor_u64(&cursor);
    size_t count = tfs_cursor_count(&cursor);
    cursor.failed |= count > TFS_MAX_VOTERS;
    while (!cursor.failed && identity->founders.count < count)
        identity->founders.ids[identity->founders.count++] = tfs_cursor_varint(&cursor);
    return tfs_cluster_decode(&cursor, &identity->cluster, error);
}

static int refuse_foreign(void *context, const char *name)
{
    (void)context;
    return strcmp(name, "lost+found") == 0 || strcmp(name, FILE_NAME ".tmp") == 0 ? 0 : ENOTEMPTY;
}

static int draw_identity(struct tfs_env *env, const char *directory, struct tfs_identity *identity,
                         struct tfs_error *error)
{
    enum {
        SPARE_BITS = 24
    }; /* ids are shown in paths, so they are kept short */
    *identity = (struct tfs_identity){.server_id = (env->random(env) >> SPARE_BITS) + 1};
    return tfs_identity_save(env, directory, identity, error);
}

static int make_identity(struct tfs_env *env, const char *directory, struct tfs_identity *identity,
                         struct tfs_error *error)
{
    int code = env->list(env, directory, refuse_foreign, NULL);
    if (code == ENOTEMPTY)
        return tfs_fail(error, EINVAL,
                        "%s has other files and is not a tabletfs data directory; name an empty "
                        "or new one",
                        directory);
    if (code != 0)
        return tfs_fail(error, code, "cannot list %s: %s", directory, strerrordesc_np(code));
    return draw_identity(env, directory, identity, error);
}

static int read_copy(struct tfs_file *file, uint64_t offset, size_t size,
                     struct tfs_identity *identity, struct tfs_error *error)
{
    struct tfs_buffer bytes = {0};
    char *room = tfs_buffer_reserve(&bytes, size + 1);
    int code = room == NULL ? tfs_no_memory(error) : tfs_file_read(file, offset, room, size, error);
    if (code == 0)
        code = decode((struct tfs_slice){room, size}, identity, error);
    tfs_buffer_destroy(&bytes);
    return code;
}

/* The first copy is read with all that follows if it must be, since the file may have been cut. */
static int read_copies(struct tfs_file *file, struct tfs_identity *identity, bool *flawed,
                       struct tfs_error *error)
{
    uint64_t size = 0;
    struct tfs_identity twin = {0};
    struct tfs_error ignored;
    TFS_TRY(tfs_file_size(file, &size, error));
    int second = read_copy(file, size / 2, size / 2, &twin, &ignored);
    int first = read_copy(file, 0, size / 2, identity, error);
    *flawed = first == EIO || second == EIO;
    if (first == EIO) {
        tfs_cluster_destroy(&identity->cluster);
        *identity = (struct tfs_identity){0};
        if (second == 0) {
            *identity = twin;
            return 0;
        }
        first = read_copy(file, 0, size, identity, error);
    }
    tfs_cluster_destroy(&twin.cluster);
    return first;
}

int tfs_identity_read(struct tfs_env *env, const char *directory, struct tfs_identity *identity,
                      bool *flawed, struct tfs_error *error)
{
    struct tfs_path path;
    struct tfs_file *file = NULL;
    TFS_TRY(tfs_path_format(&path, error, "%s/" FILE_NAME, directory));
    TFS_TRY(tfs_file_open(env, path.text, TFS_OPEN_READ, &file, error));
    int code = read_copies(file, identity, flawed, error);
    tfs_file_close(file);
    return code == 0 ? 0 : tfs_context(error, "%s", path.text);
}

static int rename_durably(struct tfs_env *env, const char *directory, const char *from,
                          const char *to, struct tfs_error *error)
{
    int code = env->rename(env, from, to);
    if (code != 0)
        return tfs_fail(error, code, "cannot make %s: %s", to, strerrordesc_np(code));
    return tfs_directory_sync(env, directory, error);
}

int tfs_identity_disown(struct tfs_env *env, const char *directory, struct tfs_error *error)
{
    struct tfs_path from;
    struct tfs_path to;
    TFS_TRY(tfs_path_format(&from, error, "%s/" FILE_NAME, directory));
    TFS_TRY(tfs_path_format(&to, error, "%s/" DISOWNED_NAME, directory));
    return rename_durably(env, directory, from.text, to.text, error);
}

/* The mark goes last, so after a crash this begins again. ENOENT if there is none. */
static int start_afresh(struct tfs_env *env, const char *directory, struct tfs_identity *identity,
                        struct tfs_error *error)
{
    struct tfs_path mark;
    struct tfs_path aside;
    struct tfs_file *file = NULL;
    TFS_TRY(tfs_path_format(&mark, error, "%s/" DISOWNED_NAME, directory));
    TFS_TRY(tfs_file_open(env, mark.text, TFS_OPEN_READ, &file, error));
    tfs_file_close(file);
    TFS_TRY(tfs_aside_move(env, directory, &aside, error));
    TFS_TRY(draw_identity(env, directory, identity, error));
    return rename_durably(env, directory, mark.text, aside.text, error);
}

int tfs_identity_mend(struct tfs_runtime *runtime, const char *directory,
                      const struct tfs_identity *identity, struct tfs_error *error)
{
    struct tfs_identity stored = {0};
    bool flawed = false;
    int code = tfs_identity_read(runtime->env, directory, &stored, &flawed, error);
    tfs_cluster_destroy(&stored.cluster);
    if (!flawed && code != EIO && code != ENOENT)
        return code;
    TFS_TRY(tfs_identity_save(runtime->env, directory, identity, error));
    tfs_log(runtime, TFS_LOG_WARNING, "%s/" FILE_NAME " was damaged, and has been written again",
            directory);
    return 0;
}

int tfs_identity_load(struct tfs_env *env, const char *directory, struct tfs_identity *identity,
                      struct tfs_error *error)
{
    bool flawed = false;
    int code = start_afresh(env, directory, identity, error);
    if (code == ENOENT)
        code = tfs_identity_read(env, directory, identity, &flawed, error);
    if (code == EIO && flawed)
        tfs_error_hint(error, "restore the directory from a backup; or, in a cluster that has "
                              "other replicas, move it away and start with an empty one");
    return code == ENOENT ? make_identity(env, directory, identity, error) : code;
}
