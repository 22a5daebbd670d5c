/* Answers "can this key be in the rowset?" without reading its keys. It is Parquet's split-block
 * filter over tfs_key_hash, so a probe touches one cache line. */
#pragma once

#include "base/buffer.h"

/* Appends a filter of about 10 bits a key, for about 1% false positives. */
void tfs_bloom_build(struct tfs_buffer *out, const uint64_t *key_hashes, size_t count);

/* False if these bytes cannot be a filter. */
bool tfs_bloom_valid(struct tfs_slice filter);

/* False means that the key is absent. */
bool tfs_bloom_may_contain(struct tfs_slice filter, uint64_t key_hash);
