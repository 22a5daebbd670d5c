#include "cluster/node/identity.h"

#include "base/file.h"

#define FILE_NAME "identity"
#define DISOWNED_NAME "identity.disowned"

static const struct tfs_format format = {"TFSIDENT", 1, "identity file"};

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

int tfs_identity_read(struct tfs_env *env, const char *directory, struct tfs_identity *identity,
                      struct tfs_error *error)
{
    struct tfs_path path;
    TFS_TRY(tfs_path_format(&path, error, "%s/" FILE_NAME, directory));
    struct tfs_buffer file = {0};
    int code = tfs_file_load(env, path.text, &file, error);
    if (code == 0 && decode(tfs_buffer_slice(&file), identity, error) != 0)
        code = tfs_context(error, "%s", path.text);
    tfs_buffer_destroy(&file);
    return code;
}

int tfs_identity_disown(struct tfs_env *env, const char *directory, struct tfs_error *error)
{
    struct tfs_path from;
    struct tfs_path to;
    TFS_TRY(tfs_path_format(&from, error, "%s/" FILE_NAME, directory));
    TFS_TRY(tfs_path_format(&to, error, "%s/" DISOWNED_NAME, directory));
    int code = env->rename(env, from.text, to.text);
    if (code != 0)
        return tfs_fail(error, code, "cannot make %s: %s", to.text, strerrordesc_np(code));
    return tfs_directory_sync(env, directory, error);
}

struct folder {
    struct tfs_env *env;
    struct tfs_path path;
};

static int remove_entry(void *context, const char *name)
{
    struct folder *folder = context;
    struct tfs_path path;
    struct tfs_error ignored;
    TFS_TRY(tfs_path_format(&path, &ignored, "%s/%s", folder->path.text, name));
    return strcmp(name, "lost+found") == 0 ? 0 : tfs_file_remove(folder->env, path.text, &ignored);
}

/* The folders stay, since one may be a link to another disk. */
static int empty_folders(struct tfs_env *env, const char *directory, struct tfs_error *error)
{
    static const char *const names[] = {"tablets", "data", "catalog", "wal"};
    for (size_t i = 0; i < TFS_COUNT(names); i++) {
        struct folder folder = {.env = env};
        TFS_TRY(tfs_path_format(&folder.path, error, "%s/%s", directory, names[i]));
        int code = env->list(env, folder.path.text, remove_entry, &folder);
        if (code == 0)
            code = env->sync_directory(env, folder.path.text);
        if (code != 0 && code != ENOENT)
            return tfs_fail(error, code, "cannot empty %s: %s", folder.path.text,
                            strerrordesc_np(code));
    }
    return 0;
}

/* The mark goes last, so after a crash this begins again. ENOENT if there is none. */
static int start_afresh(struct tfs_env *env, const char *directory, struct tfs_identity *identity,
                        struct tfs_error *error)
{
    struct tfs_path mark;
    struct tfs_file *file = NULL;
    TFS_TRY(tfs_path_format(&mark, error, "%s/" DISOWNED_NAME, directory));
    TFS_TRY(tfs_file_open(env, mark.text, TFS_OPEN_READ, &file, error));
    tfs_file_close(file);
    TFS_TRY(empty_folders(env, directory, error));
    TFS_TRY(draw_identity(env, directory, identity, error));
    TFS_TRY(tfs_file_remove(env, mark.text, error));
    return tfs_directory_sync(env, directory, error);
}

int tfs_identity_load(struct tfs_env *env, const char *directory, struct tfs_identity *identity,
                      struct tfs_error *error)
{
    int code = start_afresh(env, directory, identity, error);
    if (code == ENOENT)
        code = tfs_identity_read(env, directory, identity, error);
    return code == ENOENT ? make_identity(env, directory, identity, error) : code;
}
