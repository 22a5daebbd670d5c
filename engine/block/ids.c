/* Records cannot say which ids were used: they go with their container, or may be damaged. */
#include "engine/block/store.h"

static const struct tfs_format ids_format = {"TFSBLKID", 1, "block id file"};

static int decode(struct tfs_slice file, uint64_t *limit, struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(file);
    struct tfs_slice payload;
    TFS_TRY(tfs_header_read(&cursor, &ids_format, error));
    if (!tfs_frame_read(&cursor, &payload))
        return tfs_fail(error, EIO, "the block id file fails its checksum");
    cursor = tfs_cursor_of(payload);
    *limit = tfs_cursor_u64(&cursor);
    return tfs_cursor_check(&cursor, "the block id file", error);
}

static int read_limit(const struct tfs_blocks *store, uint64_t *limit, struct tfs_error *error)
{
    struct tfs_path path;
    struct tfs_buffer file = {0};
    TFS_TRY(tfs_path_format(&path, error, "%s/ids", store->directory));
    *limit = 1;
    int code = tfs_file_load(store->runtime->env, path.text, &file, error);
    if (code == 0 && decode(tfs_buffer_slice(&file), limit, error) != 0)
        code = tfs_context(error, "%s", path.text);
    tfs_buffer_destroy(&file);
    return code == ENOENT ? 0 : code;
}

/* Ids are given out far more slowly than microseconds pass. */
int tfs_block_ids_load(const struct tfs_blocks *store, uint64_t *limit, struct tfs_error *error)
{
    int code = read_limit(store, limit, error);
    if (code != EIO)
        return code;
    tfs_log(store->runtime, TFS_LOG_ERROR, "%s; no row depends on it; check the disk",
            error->message);
    *limit = (uint64_t)TFS_MAX(tfs_wall_us(store->runtime), (int64_t)1);
    return 0;
}

int tfs_block_ids_store(const struct tfs_blocks *store, uint64_t limit, struct tfs_error *error)
{
    struct tfs_path path;
    struct tfs_buffer file = {0};
    TFS_TRY(tfs_path_format(&path, error, "%s/ids", store->directory));
    tfs_header_put(&file, &ids_format);
    size_t frame = tfs_frame_begin(&file);
    tfs_buffer_put_u64(&file, limit);
    tfs_frame_end(&file, frame);
    int code = tfs_buffer_check(&file, error);
    if (code == 0)
        code = tfs_file_replace(store->runtime->env, path.text, tfs_buffer_slice(&file), error);
    tfs_buffer_destroy(&file);
    return code;
}

int tfs_block_ids_mend(struct tfs_blocks *store, struct tfs_error *error)
{
    uint64_t stored = 0;
    tfs_lock(&store->growing);
    int code = read_limit(store, &stored, error);
    if (code == EIO) {
        tfs_lock(&store->lock);
        uint64_t limit = TFS_MAX(store->next_id, store->id_limit);
        tfs_unlock(&store->lock);
        struct tfs_error cause = *error;
        if ((code = tfs_block_ids_store(store, limit, error)) == 0)
            tfs_log(store->runtime, TFS_LOG_WARNING, "%s; it has been written again",
                    cause.message);
    }
    tfs_unlock(&store->growing);
    return code;
}
