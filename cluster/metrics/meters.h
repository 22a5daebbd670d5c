/* The figures that a server gives about itself. A new one is a name here, a row in text.c and a row
 * in docs/monitoring.md. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/util.h"

/* A histogram is a count for each bucket, and then the sum in microseconds. */
enum {
    TFS_BUCKETS = 17,
    TFS_HISTOGRAM_SLOTS = TFS_BUCKETS + 1
};

/* These numbers are sent, so a new one goes last. */
enum tfs_meter {
    TFS_METER_COMMIT_TIME,
    TFS_METER_SCAN_TIME = TFS_METER_COMMIT_TIME + TFS_HISTOGRAM_SLOTS,
    TFS_METER_WRITTEN_ROWS = TFS_METER_SCAN_TIME + TFS_HISTOGRAM_SLOTS,
    TFS_METER_WRITTEN_BYTES,
    TFS_METER_SCANNED_ROWS,
    TFS_METER_SERVED_BYTES,
    TFS_METER_REPLICAS,
    TFS_METER_LEADERS,
    TFS_METER_ROWS,
    TFS_METER_STORED_BYTES,
    TFS_METER_DISK_FULL,
    TFS_METER_UNFLUSHED_BYTES,
    TFS_METER_UNFLUSHED_ENTRIES,
    TFS_METER_COMPACTIONS_DUE,
    TFS_METER_OVERLAP,
    TFS_METER_UPKEEP_FAILURES,
    TFS_METER_CACHE_HITS,
    TFS_METER_CACHE_MISSES,
    TFS_METER_RESIDENT_BYTES,
    TFS_METER_CACHE_BYTES,
    TFS_METER_STORES_BYTES,
    TFS_METER_WORK_BYTES,
    TFS_METER_CACHE_LIMIT,
    TFS_METER_STORES_LIMIT,
    TFS_METER_WORK_LIMIT,
    TFS_METER_ELECTIONS,
    TFS_METER_MASTER_LEADER,
    TFS_METER_MASTER_TERM,
    TFS_METER_CUT_OFF,
    TFS_METER_LAG_ENTRIES,
    TFS_METER_DAMAGED_BLOCKS,
    TFS_METER_DAMAGED_REPLICAS,
    TFS_METER_SLOTS
};

/* What is counted as it happens; the rest is measured when somebody asks. All zero is a fresh one.
 * Safe from any thread. */
struct tfs_meters {
    atomic_uint_least64_t slots[TFS_METER_SLOTS];
};

/* Call these once for a batch, and never for a row. */
static inline void tfs_meter_add(struct tfs_meters *meters, enum tfs_meter meter, uint64_t amount)
{
    atomic_fetch_add_explicit(&meters->slots[meter], amount, memory_order_relaxed);
}

void tfs_meter_time(struct tfs_meters *meters, enum tfs_meter histogram, int64_t duration_us);

/* The longest duration in a bucket. The last has no bound. */
int64_t tfs_bucket_bound_us(size_t bucket);

/* One server's figures at one time. */
struct tfs_figures {
    uint64_t server_id;
    const char *address;
    bool up; /* or else it did not answer, and has no figures */
    uint64_t slots[TFS_METER_SLOTS];
};

void tfs_meters_read(const struct tfs_meters *meters, struct tfs_figures *figures);

/* The id and the slots. Decoding passes over those of a newer server that it does not know. */
void tfs_figures_encode(struct tfs_buffer *out, const struct tfs_figures *figures);
int tfs_figures_decode(struct tfs_cursor *cursor, struct tfs_figures *figures,
                       struct tfs_error *error);

/* Appends them in Prometheus's text format. */
void tfs_figures_print(struct tfs_buffer *out, const struct tfs_figures *servers, size_t count);
