#include "fs/read/spool.h"

#include <stdlib.h>

#define MAX_MEMORY_BYTES TFS_MIB
#define DIRECT_BYTES (64 * TFS_KIB)

struct file_content {
    struct tfs_content content;
    struct tfs_file *file;
};

static int read_file(struct tfs_content *content, uint64_t offset, char *data, size_t size,
                     struct tfs_error *error)
{
    struct file_content *spooled = TFS_CONTAINER(content, struct file_content, content);
    return tfs_file_read(spooled->file, offset, data, size, error);
}

static void destroy_file(struct tfs_content *content)
{
    struct file_content *spooled = TFS_CONTAINER(content, struct file_content, content);
    tfs_file_close(spooled->file);
    free(spooled);
}

static int move_to_file(struct tfs_spool *spool, struct tfs_error *error)
{
    struct tfs_runtime *runtime = spool->runtime;
    struct tfs_buffer *bytes = &spool->bytes;
    if (spool->file == NULL)
        TFS_TRY(tfs_file_open(runtime->env, runtime->scratch_directory, TFS_OPEN_SCRATCH,
                              &spool->file, error));
    TFS_TRY(tfs_file_write(spool->file, spool->file_bytes, bytes->data, bytes->size, error));
    spool->file_bytes += bytes->size;
    bytes->size = 0;
    return 0;
}

int tfs_spool_drain(struct tfs_spool *spool, struct tfs_error *error)
{
    TFS_TRY(tfs_buffer_check(&spool->bytes, error));
    return spool->bytes.size > MAX_MEMORY_BYTES ? move_to_file(spool, error) : 0;
}

int tfs_spool_append(struct tfs_spool *spool, struct tfs_slice bytes, struct tfs_error *error)
{
    if (spool->file == NULL || spool->bytes.size > 0 || bytes.size < DIRECT_BYTES) {
        tfs_buffer_put(&spool->bytes, bytes.data, bytes.size);
        return tfs_spool_drain(spool, error);
    }
    TFS_TRY(tfs_file_write(spool->file, spool->file_bytes, bytes.data, bytes.size, error));
    spool->file_bytes += bytes.size;
    return 0;
}

int tfs_spool_finish(struct tfs_spool *spool, struct tfs_content **out, struct tfs_error *error)
{
    TFS_TRY(tfs_spool_drain(spool, error));
    if (spool->file == NULL)
        return tfs_content_from_buffer(&spool->bytes, out, error);

    TFS_TRY(move_to_file(spool, error));
    struct file_content *spooled = malloc(sizeof *spooled);
    if (spooled == NULL)
        return tfs_no_memory(error);
    *spooled =
        (struct file_content){{spool->file_bytes, read_file, destroy_file, NULL}, spool->file};
    spool->file = NULL;
    *out = &spooled->content;
    return 0;
}

void tfs_spool_destroy(struct tfs_spool *spool)
{
    tfs_buffer_destroy(&spool->bytes);
    tfs_file_close(spool->file);
    spool->file = NULL;
}
