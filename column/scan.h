/* What a read asks for, and what answers it. */
#pragma once

#include "column/predicate.h"

/* A version is a hybrid logical timestamp: microseconds since 1970, moved forward where needed so
 * that each commit's is higher than the last. */
#define TFS_LATEST UINT64_MAX

/* The encoded keys from `lower` up to but not including `upper`. An empty bound is no bound. */
struct tfs_key_range {
    struct tfs_slice lower;
    struct tfs_slice upper;
};

static inline bool tfs_key_range_is_empty(struct tfs_key_range range)
{
    return range.upper.size > 0 && tfs_slice_compare(range.lower, range.upper) >= 0;
}

/* The keys that are in both. */
static inline struct tfs_key_range tfs_key_range_within(struct tfs_key_range range,
                                                        struct tfs_key_range bounds)
{
    if (tfs_slice_compare(bounds.lower, range.lower) > 0)
        range.lower = bounds.lower;
    if (bounds.upper.size > 0 &&
        (range.upper.size == 0 || tfs_slice_compare(bounds.upper, range.upper) < 0))
        range.upper = bounds.upper;
    return range;
}

static inline bool tfs_key_range_has(struct tfs_key_range range, struct tfs_slice key)
{
    return tfs_slice_compare(key, range.lower) >= 0 &&
           (range.upper.size == 0 || tfs_slice_compare(key, range.upper) < 0);
}

/* The refusal of a request that was meant for a tablet as it was before a split. */
#define TFS_SPLIT ECHRNG

/* True if `upper` is `lower` and a zero byte, so that no other key lies in it. */
static inline bool tfs_key_range_is_point(struct tfs_key_range range)
{
    return range.lower.size > 0 && range.upper.size == range.lower.size + 1 &&
           range.upper.data[range.lower.size] == 0 &&
           memcmp(range.lower.data, range.upper.data, range.lower.size) == 0;
}

/* What a scan of a wide table adds. See column/wide.h. */
struct tfs_cell_spec {
    struct tfs_family_set families; /* no block of another is read */
    uint32_t versions;              /* of each cell, or 0 for all. `since` always gives all. */
    uint64_t time_us;               /* at which TTLs are judged; the client fills it in */
};

struct tfs_scan_spec {
    uint64_t version;
    /* If not 0, only each row's net change after this version: TFS_UPSERT with its values, or
     * TFS_DELETE with its key columns and NULLs. The batches then have operations. */
    uint64_t since;
    struct tfs_key_range range;
    const uint32_t *column_ids; /* the vectors of the result, in order; no id twice */
    size_t column_count;
    bool with_keys;
    /* Only the rows that match; its columns need not be among the result's. With `since`, a row
     * that has stopped matching is a TFS_DELETE, and one that has begun to is a TFS_UPSERT. */
    struct tfs_filter filter;
    uint64_t limit; /* if not 0, the source ends after this many rows, counted from each seek */
    /* The version of the schema whose columns and types it means, or 0 for the newest. */
    uint32_t schema_version;
    struct tfs_cell_spec cells;
};

void tfs_scan_spec_encode(struct tfs_buffer *out, const struct tfs_scan_spec *spec);
/* The result lies wholly in `arena`. */
int tfs_scan_spec_decode(struct tfs_cursor *cursor, struct tfs_arena *arena,
                         struct tfs_scan_spec *out, struct tfs_error *error);

/* Batches in key order, from memory, a disk or a merge of those. For one thread at a time. */
struct tfs_source {
    /* Goes to the first row whose key is not below `key`, within the scan's range. */
    int (*seek)(struct tfs_source *source, struct tfs_slice key, struct tfs_error *error);
    /* Gives at least one row, or NULL at the end. The batch lasts until the next call. */
    int (*next)(struct tfs_source *source, const struct tfs_batch **batch, struct tfs_error *error);
    void (*destroy)(struct tfs_source *source);
};

static inline void tfs_source_destroy(struct tfs_source *source)
{
    if (source != NULL)
        source->destroy(source);
}

/* A part of a scan that can be read on its own, at any time while its version is held. */
struct tfs_segment {
    uint64_t tablet_id;
    struct tfs_key_range range;
    /* If true, stored widths gave `rows` and `csv_bytes` (the whole lines), and the segment is
     * about a page or two. If not, only a scan can tell, and it may turn out to be of any size. */
    bool measured;
    bool long_rows; /* a scan may meet some longer than TFS_LONG_ROW_BYTES */
    uint64_t rows;
    uint64_t csv_bytes;
};
