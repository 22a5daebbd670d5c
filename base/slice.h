/* Bytes that something else owns. */
#pragma once

#include "base/util.h"

#include <string.h>

struct tfs_slice {
    const char *data; /* may be NULL when `size` is 0 */
    size_t size;
};

static inline struct tfs_slice tfs_slice_of(const char *text)
{
    return (struct tfs_slice){text, strlen(text)};
}

/* Bytewise order; a prefix comes first. */
static inline int tfs_slice_compare(struct tfs_slice a, struct tfs_slice b)
{
    size_t shared = TFS_MIN(a.size, b.size);
    int order = shared == 0 ? 0 : memcmp(a.data, b.data, shared);
    return order != 0 ? order : TFS_ORDER(a.size, b.size);
}

static inline bool tfs_slice_equal(struct tfs_slice a, struct tfs_slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool tfs_slice_begins(struct tfs_slice bytes, struct tfs_slice prefix)
{
    return bytes.size >= prefix.size &&
           tfs_slice_equal((struct tfs_slice){bytes.data, prefix.size}, prefix);
}

static inline bool tfs_string_begins(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}
