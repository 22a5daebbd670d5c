/* Restores damaged pages from other copies of the same block. */
#include "engine/cfile/index.h"

#include "base/frame.h"

static bool matches(struct tfs_page_claim claim, const struct tfs_buffer *bytes)
{
    return bytes->size == claim.size && tfs_crc32(0, bytes->data, bytes->size) == claim.crc;
}

int tfs_cfile_find_page(struct tfs_block *block, struct tfs_page_claim claim,
                        struct tfs_buffer *out, struct tfs_error *error)
{
    uint64_t length = tfs_block_place(block)->length;
    out->size = 0;
    if (length != claim.length || claim.offset > length || claim.size > length - claim.offset)
        return tfs_fail(error, ENOENT, "the block has another size");
    char *room = tfs_buffer_reserve(out, claim.size);
    if (room == NULL)
        return tfs_no_memory(error);
    TFS_TRY(tfs_block_read(block, claim.offset, room, claim.size, error));
    out->size = claim.size;
    return matches(claim, out) ? 0 : tfs_fail(error, ENOENT, "the block has other bytes");
}

struct patch {
    struct tfs_block *block;
    struct tfs_page_giver giver;
    struct tfs_buffer bytes;
};

/* A page that nobody has is passed over, since a reader may need only the rest. */
static int patch_page(struct patch *patch, uint64_t offset, uint32_t size, uint32_t crc,
                      struct tfs_error *error)
{
    struct tfs_page_claim claim = {tfs_block_place(patch->block)->length, offset, size, crc};
    int code = size == 0 ? 0 : tfs_cfile_find_page(patch->block, claim, &patch->bytes, error);
    if (code != ENOENT && code != EIO)
        return code;
    if (!patch->giver.give(patch->giver.context, claim, &patch->bytes) ||
        !matches(claim, &patch->bytes))
        return 0;
    return tfs_block_write(patch->block, offset, tfs_buffer_slice(&patch->bytes), error);
}

static int patch_pages(struct patch *patch, const struct tfs_cfile_index *index,
                       struct tfs_error *error)
{
    for (size_t c = 0; c < index->chunk_count; c++) {
        const struct tfs_cfile_chunk *chunk = &index->chunks[c];
        TFS_TRY(patch_page(patch, chunk->offset, (uint32_t)chunk->parquet.dictionary_bytes,
                           chunk->parquet.dictionary_crc, error));
        for (const struct tfs_cfile_page *page = chunk->pages;
             page < chunk->pages + index->page_count; page++)
            TFS_TRY(patch_page(patch, page->offset, page->stored_bytes, page->crc, error));
    }
    return 0;
}

int tfs_cfile_patch(struct tfs_block *block, struct tfs_page_giver giver, struct tfs_error *error)
{
    struct tfs_arena arena = {0};
    struct tfs_cfile_index index;
    struct patch patch = {.block = block, .giver = giver};
    int code = tfs_cfile_index_of(block, &arena, &index, error);
    if (code == 0)
        code = patch_pages(&patch, &index, error);
    tfs_buffer_destroy(&patch.bytes);
    tfs_arena_destroy(&arena);
    return code == 0 ? tfs_cfile_verify(block, error) : code;
}
