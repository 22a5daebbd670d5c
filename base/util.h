/* Small things that C lacks. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TFS_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define TFS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TFS_MAX(a, b) ((a) > (b) ? (a) : (b))
/* Negative, zero or positive, as for qsort. */
#define TFS_ORDER(a, b) (((a) > (b)) - ((a) < (b)))
#define TFS_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define TFS_KIB ((size_t)1 << 10)
#define TFS_MIB ((size_t)1 << 20)
#define TFS_MILLISECOND_US ((int64_t)1000)
#define TFS_SECOND_US ((int64_t)1000000)

/* Arenas and buffers keep this many readable bytes after their contents, for vector loops. */
enum {
    TFS_SLACK_BYTES = 64
};

/* The count of an object with several owners. It starts at 1. */
typedef atomic_size_t tfs_references;

static inline void tfs_reference_add(const tfs_references *count)
{
    atomic_fetch_add_explicit((tfs_references *)count, 1, memory_order_relaxed);
}

/* True for the last owner, who frees the object. */
static inline bool tfs_reference_drop(const tfs_references *count)
{
    return atomic_fetch_sub_explicit((tfs_references *)count, 1, memory_order_acq_rel) == 1;
}
