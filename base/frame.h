/* The envelope of every file of ours: a header that names its format, then checksummed frames.
 *
 *     header   magic[8]  version:u32  crc:u32 (of the 12 bytes before it)
 *     frame    size:u32  crc:u32 (of the size and the payload)  payload[size]
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum {
    TFS_HEADER_BYTES = 16,
    TFS_FRAME_BYTES = 8
};

/* Ends the ENOTSUP message for a version, section or kind that is sound, and too new. */
#define TFS_USE_NEWER "it was written by a newer release of tabletfs, so use that release"

struct tfs_format {
    char magic[9];
    uint32_t version;
    const char *name; /* for messages: "manifest" */
};

/* The CRC-32 of gzip and Parquet. `crc` is 0, or the result for the bytes before these. */
uint32_t tfs_crc32(uint32_t crc, const void *data, size_t size);

void tfs_header_put(struct tfs_buffer *buffer, const struct tfs_format *format);

/* True if `bytes` begin with the format's magic number. */
bool tfs_header_matches(struct tfs_slice bytes, const struct tfs_format *format);

/* EIO for a wrong magic number or checksum, and ENOTSUP, naming it, for an unknown version. */
int tfs_header_read(struct tfs_cursor *cursor, const struct tfs_format *format,
                    struct tfs_error *error);

/* `advice`, or nothing if the cause is an unknown format: no disk or backup helps with that. */
static inline const char *tfs_disk_advice(const struct tfs_error *cause, const char *advice)
{
    return cause->code == ENOTSUP ? "" : advice;
}

/* Write the payload between these two. `start` is what tfs_frame_begin returned. */
size_t tfs_frame_begin(struct tfs_buffer *buffer);
void tfs_frame_end(struct tfs_buffer *buffer, size_t start);

/* False, leaving the cursor where it was, if the next frame is cut short or fails its checksum. */
bool tfs_frame_read(struct tfs_cursor *cursor, struct tfs_slice *payload);
