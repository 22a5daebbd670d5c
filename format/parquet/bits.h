/* Numbers in as few bits as they need. Encoders in this folder write into room that the caller has
 * reserved, and return the end of what they wrote. They may overwrite TFS_SLACK_BYTES after that,
 * and decoders may read as far past their input. */
#pragma once

#include "base/util.h"

enum {
    TFS_BITS_GROUP = 8, /* this many values of `width` bits take `width` bytes */
    TFS_BITS_VARINT_BYTES = 10
};

/* From 0 to 64. */
static inline unsigned tfs_bits_width(uint64_t value)
{
    return value == 0 ? 0 : 64 - (unsigned)__builtin_clzll(value);
}

/* Packs whole groups, lowest bit first. Every value fits in `width` bits. */
char *tfs_bits_pack(char *out, const uint64_t *values, size_t groups, unsigned width);
void tfs_bits_unpack(const char *in, uint64_t *values, size_t groups, unsigned width);
