#include "engine/rowset/bloom.h"

enum {
    BITS_PER_KEY = 10,
    BLOCK_WORDS = 8,
    BLOCK_BYTES = 32
};

typedef uint32_t block __attribute__((vector_size(BLOCK_BYTES), aligned(1), may_alias));

static size_t block_offset(size_t filter_bytes, uint64_t hash)
{
    return (size_t)(((hash >> 32) * (filter_bytes / BLOCK_BYTES)) >> 32) * BLOCK_BYTES;
}

/* One bit in each word. */
static void make_mask(uint64_t hash, block *mask)
{
    const block salts = {0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d,
                         0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31};
    const block ones = {1, 1, 1, 1, 1, 1, 1, 1};
    *mask = ones << ((salts * (uint32_t)hash) >> 27);
}

void tfs_bloom_build(struct tfs_buffer *out, const uint64_t *key_hashes, size_t count)
{
    size_t bytes = (count * BITS_PER_KEY / 8 / BLOCK_BYTES + 1) * BLOCK_BYTES;
    char *filter = tfs_buffer_reserve(out, bytes);
    if (filter == NULL)
        return;
    memset(filter, 0, bytes);
    for (size_t i = 0; i < count; i++) {
        block mask;
        make_mask(key_hashes[i], &mask);
        *(block *)(filter + block_offset(bytes, key_hashes[i])) |= mask;
    }
    out->size += bytes;
}

bool tfs_bloom_valid(struct tfs_slice filter)
{
    return filter.size > 0 && filter.size % BLOCK_BYTES == 0;
}

bool tfs_bloom_may_contain(struct tfs_slice filter, uint64_t key_hash)
{
    block missing;
    make_mask(key_hash, &missing);
    missing &= ~*(const block *)(filter.data + block_offset(filter.size, key_hash));
    uint32_t any = 0;
    for (size_t word = 0; word < BLOCK_WORDS; word++)
        any |= missing[word];
    return any == 0;
}
