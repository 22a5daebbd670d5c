/* Comparisons for qsort and bsearch. */
#pragma once

#include "base/slice.h"

static inline int tfs_compare_u64(const void *a, const void *b)
{
    return TFS_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static inline int tfs_compare_slices(const void *a, const void *b)
{
    return tfs_slice_compare(*(const struct tfs_slice *)a, *(const struct tfs_slice *)b);
}
