#include "cluster/metrics/meters.h"

static const int64_t bounds_us[TFS_BUCKETS] = {
    100,    250,    500,    1000,    2500,    5000,    10000,    25000,    50000,
    100000, 250000, 500000, 1000000, 2500000, 5000000, 10000000, INT64_MAX};

int64_t tfs_bucket_bound_us(size_t bucket)
{
    return bounds_us[bucket];
}

void tfs_meter_time(struct tfs_meters *meters, enum tfs_meter histogram, int64_t duration_us)
{
    size_t bucket = 0;
    while (duration_us > bounds_us[bucket])
        bucket++;
    tfs_meter_add(meters, histogram + bucket, 1);
    tfs_meter_add(meters, histogram + TFS_BUCKETS, (uint64_t)duration_us);
}

void tfs_meters_read(const struct tfs_meters *meters, struct tfs_figures *figures)
{
    for (size_t i = 0; i < TFS_METER_SLOTS; i++)
        figures->slots[i] = atomic_load_explicit(&meters->slots[i], memory_order_relaxed);
}

void tfs_figures_encode(struct tfs_buffer *out, const struct tfs_figures *figures)
{
    tfs_buffer_put_varint(out, figures->server_id);
    tfs_buffer_put_varint(out, TFS_METER_SLOTS);
    for (size_t i = 0; i < TFS_METER_SLOTS; i++)
        tfs_buffer_put_varint(out, figures->slots[i]);
}

int tfs_figures_decode(struct tfs_cursor *cursor, struct tfs_figures *figures,
                       struct tfs_error *error)
{
    figures->server_id = tfs_cursor_varint(cursor);
    size_t count = tfs_cursor_count(cursor);
    for (size_t i = 0; i < TFS_METER_SLOTS; i++)
        figures->slots[i] = i < count ? tfs_cursor_varint(cursor) : 0;
    return tfs_cursor_check(cursor, "a server's metrics", error);
}
