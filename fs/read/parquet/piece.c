#include "fs/read/parquet/piece.h"

#include "base/frame.h"

#include <stdlib.h>

#define VERIFY_BYTES (256 * TFS_KIB)

int tfs_piece_create(struct tfs_env *env, struct tfs_piece_id id,
                     const struct tfs_parquet_chunk *chunk, struct tfs_content *bytes,
                     struct tfs_piece **out, struct tfs_error *error)
{
    struct tfs_piece *piece = malloc(sizeof *piece);
    if (piece == NULL) {
        tfs_content_destroy(bytes);
        return tfs_no_memory(error);
    }
    *piece = (struct tfs_piece){.id = id, .chunk = *chunk, .references = 1, .bytes = bytes};
    tfs_monitor_init(&piece->lock, env);
    *out = piece;
    return 0;
}

struct tfs_piece *tfs_piece_retain(struct tfs_piece *piece)
{
    tfs_reference_add(&piece->references);
    return piece;
}

void tfs_piece_release(struct tfs_piece *piece)
{
    if (piece == NULL || !tfs_reference_drop(&piece->references))
        return;
    tfs_content_destroy(piece->bytes);
    free(piece);
}

/* Continues `crc` over the bytes from `start` to `end`. */
static int add_to_crc(struct tfs_content *bytes, uint64_t start, uint64_t end, uint32_t *crc,
                      struct tfs_error *error)
{
    if (start == end)
        return 0;
    char *data = malloc(VERIFY_BYTES);
    int code = data == NULL ? tfs_no_memory(error) : 0;
    for (; code == 0 && start < end; start += VERIFY_BYTES) {
        size_t size = TFS_MIN(end - start, VERIFY_BYTES);
        code = bytes->read(bytes, start, data, size, error);
        if (code == 0)
            *crc = tfs_crc32(*crc, data, size);
    }
    free(data);
    return code;
}

/* `data` has just been read from `offset`, so only the bytes around it are read here. */
static int verify(struct tfs_piece *piece, uint64_t offset, struct tfs_slice data,
                  struct tfs_error *error)
{
    uint32_t crc = 0;
    TFS_TRY(add_to_crc(piece->bytes, 0, offset, &crc, error));
    crc = tfs_crc32(crc, data.data, data.size);
    TFS_TRY(add_to_crc(piece->bytes, offset + data.size, piece->bytes->size, &crc, error));
    if (crc != piece->chunk.crc)
        return tfs_fail(error, EIO, "a chunk of rows.parquet fails its checksum");
    piece->verified = true;
    return 0;
}

int tfs_piece_read(struct tfs_piece *piece, uint64_t offset, char *data, size_t size,
                   struct tfs_error *error)
{
    int code = piece->bytes->read(piece->bytes, offset, data, size, error);
    if (code == 0 && !piece->verified) {
        tfs_lock(&piece->lock);
        code = piece->verified ? 0 : verify(piece, offset, (struct tfs_slice){data, size}, error);
        tfs_unlock(&piece->lock);
    }
    if (code == 0 || code == ENOMEM)
        return code;
    piece->failed = true;
    return error->code = EIO;
}

struct stored_chunk {
    struct tfs_content content;
    struct tfs_stored *stored;
    uint64_t offset; /* in the part */
};

bool tfs_piece_answers(struct tfs_piece *piece)
{
    return tfs_stored_answers(TFS_CONTAINER(piece->bytes, struct stored_chunk, content)->stored);
}

static int read_stored(struct tfs_content *content, uint64_t offset, char *data, size_t size,
                       struct tfs_error *error)
{
    struct stored_chunk *chunk = TFS_CONTAINER(content, struct stored_chunk, content);
    return tfs_stored_read(chunk->stored, chunk->offset + offset, data, size, error);
}

static void destroy_stored(struct tfs_content *content)
{
    struct stored_chunk *chunk = TFS_CONTAINER(content, struct stored_chunk, content);
    tfs_stored_close(chunk->stored);
    free(chunk);
}

int tfs_piece_pass_through(struct tfs_env *env, struct tfs_piece_id id,
                           struct tfs_inspection *inspection,
                           const struct tfs_part_description *part, struct tfs_piece **out,
                           struct tfs_error *error)
{
    struct tfs_stored *stored;
    TFS_TRY(tfs_inspection_open_part(inspection, part, &stored, error));
    struct tfs_parquet_chunk chunk;
    uint64_t offset = 0;
    struct stored_chunk *passed = malloc(sizeof *passed);
    int code =
        passed == NULL ? tfs_no_memory(error) : tfs_stored_chunk(stored, &chunk, &offset, error);
    if (code != 0) {
        tfs_stored_close(stored);
        free(passed);
        return code;
    }
    *passed = (struct stored_chunk){
        {chunk.stored_bytes, read_stored, destroy_stored, NULL}, stored, offset};
    TFS_TRY(tfs_piece_create(env, id, &chunk, &passed->content, out, error));
    (*out)->verified = true; /* by its server, at every read */
    (*out)->server_id = tfs_inspection_replica(inspection).server_id;
    return 0;
}
