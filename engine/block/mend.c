/* Checks a container's header and records on disk, and writes them again from memory. */
#include "engine/block/store.h"

#include <inttypes.h>
#include <stdlib.h>

int tfs_container_check_header(struct tfs_container *container, struct tfs_error *error)
{
    char header[TFS_HEADER_BYTES];
    struct tfs_cursor cursor = {header, sizeof header, false};
    TFS_TRY(tfs_file_read(container->data, 0, header, sizeof header, error));
    if (tfs_header_read(&cursor, &tfs_container_data_format, error) != 0)
        return tfs_context(error, "%s/%" PRIu64 ".data", container->store->directory,
                           container->number);
    return 0;
}

static int check_records(const struct tfs_container *container, const char *path,
                         struct tfs_error *error)
{
    struct tfs_buffer file = {0};
    struct tfs_block_entries entries = {0};
    int code = tfs_file_load(container->store->runtime->env, path, &file, error);
    if (code == 0 && tfs_records_decode(tfs_buffer_slice(&file), &entries, error) != 0)
        code = tfs_context(error, "%s", path);
    if (code == 0 && entries.intact_bytes < container->metadata_bytes)
        code = tfs_fail(error, EIO, "%s: its last records are damaged", path);
    free(entries.list.items);
    tfs_buffer_destroy(&file);
    return code == ENOENT ? error->code = EIO : code;
}

static int write_header(struct tfs_container *container, struct tfs_slice header,
                        struct tfs_error *error)
{
    TFS_TRY(tfs_file_write(container->data, 0, header.data, header.size, error));
    return tfs_container_sync_file(container->store, container->data, error);
}

static int write_records(struct tfs_container *container, const char *path, struct tfs_error *error)
{
    struct tfs_blocks *store = container->store;
    struct tfs_buffer file = {0};
    tfs_header_put(&file, &tfs_container_metadata_format);
    tfs_records_begin(&file, container->number, TFS_HEADER_BYTES);
    tfs_lock(&store->lock);
    for (const struct tfs_block *block = container->blocks; block != NULL; block = block->next)
        if (block->state == TFS_BLOCK_RECORDED)
            tfs_records_put_creation(&file, &block->entry);
    tfs_unlock(&store->lock);
    tfs_frame_end(&file, TFS_HEADER_BYTES);
    int code = tfs_buffer_check(&file, error);
    if (code == 0)
        code = tfs_file_replace(store->runtime->env, path, tfs_buffer_slice(&file), error);
    if (code == 0) {
        container->metadata_bytes = file.size;
        container->metadata_settled = true;
    }
    /* Either file may be the one on disk, so nothing more can be appended. */
    if (code == EIO)
        store->failure = *error;
    tfs_buffer_destroy(&file);
    return code;
}

/* With `recording`, in a container that has been entered. */
static int mend(struct tfs_container *container, struct tfs_error *error)
{
    struct tfs_blocks *store = container->store;
    struct tfs_path path;
    TFS_TRY(tfs_container_path(store, container->number, ".metadata", &path, error));
    int code = tfs_container_check_header(container, error);
    if (code == 0)
        code = check_records(container, path.text, error);
    if (code != EIO || store->failure.code != 0)
        return code;
    struct tfs_error cause = *error;
    struct tfs_buffer header = {0};
    tfs_header_put(&header, &tfs_container_data_format);
    code = tfs_buffer_check(&header, error);
    if (code == 0)
        code = write_header(container, tfs_buffer_slice(&header), error);
    tfs_buffer_destroy(&header);
    TFS_TRY(code);
    TFS_TRY(write_records(container, path.text, error));
    tfs_log(store->runtime, TFS_LOG_WARNING, "%s; it has been written again", cause.message);
    return 0;
}

int tfs_blocks_mend(struct tfs_blocks *blocks, bool all, struct tfs_error *error)
{
    int code = 0;
    tfs_lock(&blocks->recording);
    tfs_lock(&blocks->lock);
    for (struct tfs_container *each = blocks->containers; code == 0 && each != NULL;
         each = each->next) {
        /* The damaged records may be all that is left of a missing block. */
        bool due = each->salvaged ? !blocks->block_missing : all;
        if (!due || (code = tfs_container_enter(each, error)) != 0)
            continue;
        tfs_unlock(&blocks->lock);
        code = mend(each, error);
        tfs_lock(&blocks->lock);
        each->salvaged &= code != 0;
        tfs_container_leave(each);
    }
    tfs_unlock(&blocks->lock);
    tfs_unlock(&blocks->recording);
    return code != 0 ? code : tfs_block_ids_mend(blocks, error);
}

void tfs_blocks_write_off(struct tfs_blocks *blocks)
{
    tfs_lock(&blocks->lock);
    blocks->block_missing = false;
    tfs_unlock(&blocks->lock);
}
