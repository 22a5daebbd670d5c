#include "fs/read/parquet_stored.h"

#include "base/frame.h"
#include "base/monitor.h"

#include <inttypes.h>
#include <stdlib.h>

#define PIECE_BYTES (64 * TFS_KIB)

struct stored_chunk {
    struct tfs_content content;
    struct tfs_stored *stored;
    uint64_t block_id;
    uint64_t offset; /* in the part */
    uint32_t crc;
    /* Guards `verified`, and is held while verifying, so that reads ahead do not repeat the work.
     */
    struct tfs_monitor lock;
    bool verified;
};

/* Continues `crc` over the chunk's bytes from `start` to `end`. */
static int add_to_crc(struct stored_chunk *chunk, uint64_t start, uint64_t end, uint32_t *crc,
                      struct tfs_error *error)
{
    char piece[PIECE_BYTES];
    for (; start < end; start += PIECE_BYTES) {
        size_t size = TFS_MIN(end - start, PIECE_BYTES);
        TFS_TRY(tfs_stored_read(chunk->stored, chunk->offset + start, piece, size, error));
        *crc = tfs_crc32(*crc, piece, size);
    }
    return 0;
}

/* `data` has just been read from `offset`, so only the bytes around it are read here. */
static int verify(struct stored_chunk *chunk, uint64_t offset, struct tfs_slice data,
                  struct tfs_error *error)
{
    uint32_t crc = 0;
    TFS_TRY(add_to_crc(chunk, 0, offset, &crc, error));
    crc = tfs_crc32(crc, data.data, data.size);
    TFS_TRY(add_to_crc(chunk, offset + data.size, chunk->content.size, &crc, error));
    if (crc != chunk->crc)
        return tfs_fail(error, EIO, "block %" PRIu64 ": the chunk fails its checksum",
                        chunk->block_id);
    chunk->verified = true;
    return 0;
}

static int read_chunk(struct tfs_content *content, uint64_t offset, char *data, size_t size,
                      struct tfs_error *error)
{
    struct stored_chunk *chunk = TFS_CONTAINER(content, struct stored_chunk, content);
    TFS_TRY(tfs_stored_read(chunk->stored, chunk->offset + offset, data, size, error));
    tfs_lock(&chunk->lock);
    int code = chunk->verified ? 0 : verify(chunk, offset, (struct tfs_slice){data, size}, error);
    tfs_unlock(&chunk->lock);
    return code;
}

static void destroy_chunk(struct tfs_content *content)
{
    struct stored_chunk *chunk = TFS_CONTAINER(content, struct stored_chunk, content);
    tfs_stored_close(chunk->stored);
    free(chunk);
}

int tfs_parquet_pass_through(struct tfs_env *env, struct tfs_inspection *inspection,
                             const struct tfs_part_description *part,
                             struct tfs_parquet_chunk *chunk, struct tfs_content **out,
                             struct tfs_error *error)
{
    struct tfs_stored *stored;
    TFS_TRY(tfs_inspection_open_part(inspection, part, &stored, error));
    uint64_t offset = 0;
    struct stored_chunk *passed = malloc(sizeof *passed);
    int code =
        passed == NULL ? tfs_no_memory(error) : tfs_stored_chunk(stored, chunk, &offset, error);
    if (code != 0) {
        tfs_stored_close(stored);
        free(passed);
        return code;
    }
    *passed = (struct stored_chunk){
        .content = {chunk->stored_bytes, read_chunk, destroy_chunk},
        .stored = stored,
        .block_id = part->place.id,
        .offset = offset,
        .crc = chunk->crc,
    };
    tfs_monitor_init(&passed->lock, env);
    *out = &passed->content;
    return 0;
}
