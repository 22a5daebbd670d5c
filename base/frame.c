#include "base/frame.h"

#include <assert.h>
#include <inttypes.h>
#include <isa-l/crc.h>

enum {
    MAGIC_BYTES = 8
};

uint32_t tfs_crc32(uint32_t crc, const void *data, size_t size)
{
    return crc32_gzip_refl(crc, data, size);
}

static uint32_t header_crc(const char *magic, uint32_t version)
{
    return tfs_crc32(tfs_crc32(0, magic, MAGIC_BYTES), &version, sizeof version);
}

void tfs_header_put(struct tfs_buffer *buffer, const struct tfs_format *format)
{
    tfs_buffer_put(buffer, format->magic, MAGIC_BYTES);
    tfs_buffer_put_u32(buffer, format->version);
    tfs_buffer_put_u32(buffer, header_crc(format->magic, format->version));
}

bool tfs_header_matches(struct tfs_slice bytes, const struct tfs_format *format)
{
    return bytes.size >= MAGIC_BYTES && memcmp(bytes.data, format->magic, MAGIC_BYTES) == 0;
}

int tfs_header_read(struct tfs_cursor *cursor, const struct tfs_format *format,
                    struct tfs_error *error)
{
    if (!tfs_header_matches(tfs_cursor_bytes(cursor, MAGIC_BYTES), format))
        return tfs_fail(error, EIO, "not a tabletfs %s: the magic number is wrong", format->name);
    uint32_t version = tfs_cursor_u32(cursor);
    if (tfs_cursor_u32(cursor) != header_crc(format->magic, version) || cursor->failed)
        return tfs_fail(error, EIO, "the %s's header fails its checksum", format->name);
    if (version != format->version)
        return tfs_fail(error, ENOTSUP,
                        "%s format version %" PRIu32 " is unknown; this tabletfs reads version "
                        "%" PRIu32 "%s",
                        format->name, version, format->version,
                        version > format->version ? "; " TFS_USE_NEWER : "");
    return 0;
}

static uint32_t frame_crc(const char *payload, uint32_t size)
{
    return tfs_crc32(tfs_crc32(0, &size, sizeof size), payload, size);
}

size_t tfs_frame_begin(struct tfs_buffer *buffer)
{
    size_t start = buffer->size;
    tfs_buffer_put_u64(buffer, 0);
    return start;
}

void tfs_frame_end(struct tfs_buffer *buffer, size_t start)
{
    if (buffer->failed)
        return;
    size_t size = buffer->size - start - TFS_FRAME_BYTES;
    assert(size <= UINT32_MAX);
    char *frame = buffer->data + start;
    uint32_t fields[2] = {(uint32_t)size, frame_crc(frame + TFS_FRAME_BYTES, (uint32_t)size)};
    memcpy(frame, fields, sizeof fields);
}

bool tfs_frame_read(struct tfs_cursor *cursor, struct tfs_slice *payload)
{
    struct tfs_cursor ahead = *cursor;
    uint32_t size = tfs_cursor_u32(&ahead);
    uint32_t crc = tfs_cursor_u32(&ahead);
    *payload = tfs_cursor_bytes(&ahead, size);
    if (ahead.failed || crc != frame_crc(payload->data, size))
        return false;
    *cursor = ahead;
    return true;
}
