#include "engine/cfile/cfile.h"

#include "base/frame.h"

#include <inttypes.h>

static int verify_page(struct tfs_block *block, uint64_t offset, size_t size, uint32_t crc,
                       struct tfs_buffer *scratch, struct tfs_error *error)
{
    char *room = tfs_buffer_reserve(scratch, size);
    if (room == NULL)
        return tfs_no_memory(error);
    TFS_TRY(tfs_block_read(block, offset, room, size, error));
    return tfs_crc32(0, room, size) == crc ? 0 : tfs_fail(error, EIO, "a page fails its checksum");
}

static int verify_chunk(const struct tfs_cfile *cfile, const struct tfs_cfile_chunk *chunk,
                        struct tfs_buffer *scratch, struct tfs_error *error)
{
    if (chunk->parquet.dictionary_bytes > 0)
        TFS_TRY(verify_page(cfile->block, chunk->offset, chunk->parquet.dictionary_bytes,
                            chunk->parquet.dictionary_crc, scratch, error));
    for (size_t i = 0; i < cfile->index->page_count; i++) {
        const struct tfs_cfile_page *page = &chunk->pages[i];
        TFS_TRY(
            verify_page(cfile->block, page->offset, page->stored_bytes, page->crc, scratch, error));
    }
    return 0;
}

int tfs_cfile_verify(struct tfs_cache *cache, struct tfs_block *block, struct tfs_error *error)
{
    struct tfs_cfile cfile;
    TFS_TRY(tfs_cfile_open(cache, block, &cfile, error));
    struct tfs_buffer scratch = {0};
    int code = 0;
    for (size_t i = 0; code == 0 && i < cfile.index->chunk_count; i++)
        code = verify_chunk(&cfile, &cfile.index->chunks[i], &scratch, error);
    tfs_buffer_destroy(&scratch);
    tfs_cfile_close(&cfile);
    return code == 0 ? 0 : tfs_context(error, "block %" PRIu64, tfs_block_place(block)->id);
}
