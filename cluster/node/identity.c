#include "cluster/node/identity.h"

#include "base/file.h"

#define FILE_NAME "identity"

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

static int make_identity(struct tfs_env *env, const char *directory, struct tfs_identity *identity,
                         struct tfs_error *error)
{
    enum {
        SPARE_BITS = 24
    }; /* ids are shown in paths, so they are kept short */
    int code = env->list(env, directory, refuse_foreign, NULL);
    if (code == ENOTEMPTY)
        return tfs_fail(error, EINVAL,
                        "%s has other files and is not a tabletfs data directory; name an empty "
                        "or new one",
                        directory);
    if (code != 0)
        return tfs_fail(error, code, "cannot list %s: %s", directory, strerrordesc_np(code));
    *identity = (struct tfs_identity){.server_id = (env->random(env) >> SPARE_BITS) + 1};
    return tfs_identity_save(env, directory, identity, error);
}

int tfs_identity_load(struct tfs_env *env, const char *directory, struct tfs_identity *identity,
                      struct tfs_error *error)
{
    struct tfs_path path;
    TFS_TRY(tfs_path_format(&path, error, "%s/" FILE_NAME, directory));
    struct tfs_buffer file = {0};
    int code = tfs_file_load(env, path.text, &file, error);
    if (code == ENOENT)
        code = make_identity(env, directory, identity, error);
    else if (code == 0 && decode(tfs_buffer_slice(&file), identity, error) != 0)
        code = tfs_context(error, "%s", path.text);
    tfs_buffer_destroy(&file);
    return code;
}
