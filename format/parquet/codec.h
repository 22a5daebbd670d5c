/* LZ4_RAW and ZSTD. `codec` is TFS_COMPRESSION_LZ4 or TFS_COMPRESSION_ZSTD, and sizes are at most
 * TFS_PARQUET_MAX_PAGE_BYTES. Neither keeps state between pages, so an idle writer costs nothing.
 */
#pragma once

#include "column/schema.h"

/* Room that is enough for any `size` bytes. */
size_t tfs_codec_bound(enum tfs_compression codec, size_t size);

/* `out` has that room, and `*size` becomes how much of it was used. */
int tfs_codec_compress(enum tfs_compression codec, struct tfs_slice in, char *out, size_t *size,
                       struct tfs_error *error);

/* EIO unless the input expands to exactly `size` bytes, or for any other `codec`. */
int tfs_codec_expand(enum tfs_compression codec, struct tfs_slice in, char *out, size_t size,
                     struct tfs_error *error);
