#include "format/parquet/codec.h"

#include <lz4.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    ZSTD_LEVEL = 1
};

size_t tfs_codec_bound(enum tfs_compression codec, size_t size)
{
    return codec == TFS_COMPRESSION_ZSTD ? ZSTD_compressBound(size)
                                         : (size_t)LZ4_compressBound((int)size);
}

int tfs_codec_compress(enum tfs_compression codec, struct tfs_slice in, char *out, size_t *size,
                       struct tfs_error *error)
{
    size_t room = tfs_codec_bound(codec, in.size);
    if (codec == TFS_COMPRESSION_LZ4) {
        *size = (size_t)LZ4_compress_default(in.data, out, (int)in.size, (int)room);
        return 0;
    }
    /* With enough room, only its allocation can fail. */
    *size = ZSTD_compress(out, room, in.data, in.size, ZSTD_LEVEL);
    return ZSTD_isError(*size) ? tfs_no_memory(error) : 0;
}

int tfs_codec_expand(enum tfs_compression codec, struct tfs_slice in, char *out, size_t size,
                     struct tfs_error *error)
{
    if (codec == TFS_COMPRESSION_LZ4 &&
        LZ4_decompress_safe(in.data, out, (int)in.size, (int)size) == (int)size)
        return 0;
    if (codec == TFS_COMPRESSION_ZSTD) {
        size_t result = ZSTD_decompress(out, size, in.data, in.size);
        if (result == size)
            return 0;
        if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
            return tfs_no_memory(error);
    }
    return tfs_fail(error, EIO, "the page does not decompress");
}
