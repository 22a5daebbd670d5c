/* Prometheus's text format. */
#include "cluster/metrics/meters.h"

#include "base/env.h"

#include <inttypes.h>

enum kind {
    COUNTER,
    GAUGE,
    HISTOGRAM
};

static const char *const kind_names[] = {
    [COUNTER] = "counter", [GAUGE] = "gauge", [HISTOGRAM] = "histogram"};

/* clang-format off */
static const struct metric {
    const char *name;
    enum kind kind;
    enum tfs_meter meter;
    const char *help; /* NULL for more of the metric before, under another label */
    const char *label;
} metrics[] = {
    {"commit_seconds", HISTOGRAM, TFS_METER_COMMIT_TIME,
     .help = "Time to log, replicate and apply the entry that commits a batch."},
    {"scan_seconds", HISTOGRAM, TFS_METER_SCAN_TIME,
     .help = "Time spent on one scan of a tablet, without waits for the reader."},
    {"written_rows_total", COUNTER, TFS_METER_WRITTEN_ROWS,
     .help = "Lines in the batches that this server committed."},
    {"written_bytes_total", COUNTER, TFS_METER_WRITTEN_BYTES,
     .help = "Encoded bytes of batches that this server took as a leader."},
    {"scanned_rows_total", COUNTER, TFS_METER_SCANNED_ROWS,
     .help = "Rows that scans gave."},
    {"served_bytes_total", COUNTER, TFS_METER_SERVED_BYTES,
     .help = "Stored bytes given to readers as they are, as for rows.parquet."},
    {"replicas", GAUGE, TFS_METER_REPLICAS,
     .help = "Tablets of which this server has a replica."},
    {"leaders", GAUGE, TFS_METER_LEADERS,
     .help = "Tablets that this server leads."},
    {"rows", GAUGE, TFS_METER_ROWS,
     .help = "Rows in the tablets that this server leads."},
    {"stored_bytes", GAUGE, TFS_METER_STORED_BYTES,
     .help = "Size on disk of this server's replicas, without the log."},
    {"disk_full", GAUGE, TFS_METER_DISK_FULL,
     .help = "1 if only the reserve of disk is left."},
    {"flush_backlog_bytes", GAUGE, TFS_METER_UNFLUSHED_BYTES,
     .help = "Rows and changes that wait in memory for a flush."},
    {"flush_backlog_entries", GAUGE, TFS_METER_UNFLUSHED_ENTRIES,
     .help = "Log entries that a restart would replay."},
    {"compaction_backlog_replicas", GAUGE, TFS_METER_COMPACTIONS_DUE,
     .help = "Replicas with a compaction that is worth doing."},
    {"rowset_overlap", GAUGE, TFS_METER_OVERLAP,
     .help = "The most rowsets that cover one key, in the worst replica."},
    {"maintenance_failures_total", COUNTER, TFS_METER_UPKEEP_FAILURES,
     .help = "Flushes and compactions that failed."},
    {"cache_hits_total", COUNTER, TFS_METER_CACHE_HITS,
     .help = "Pages and indexes that were found in the cache."},
    {"cache_misses_total", COUNTER, TFS_METER_CACHE_MISSES,
     .help = "Pages and indexes that had to be read."},
    {"resident_memory_bytes", GAUGE, TFS_METER_RESIDENT_BYTES,
     .help = "Resident memory of the process."},
    {"memory_bytes", GAUGE, TFS_METER_CACHE_BYTES,  .label = ",share=\"cache\"",
     .help = "Memory in use, for each share of the budget."},
    {"memory_bytes", GAUGE, TFS_METER_STORES_BYTES, .label = ",share=\"stores\""},
    {"memory_bytes", GAUGE, TFS_METER_WORK_BYTES,   .label = ",share=\"work\""},
    {"memory_limit_bytes", GAUGE, TFS_METER_CACHE_LIMIT,  .label = ",share=\"cache\"",
     .help = "The size of each share of the budget."},
    {"memory_limit_bytes", GAUGE, TFS_METER_STORES_LIMIT, .label = ",share=\"stores\""},
    {"memory_limit_bytes", GAUGE, TFS_METER_WORK_LIMIT,   .label = ",share=\"work\""},
    {"elections_total", COUNTER, TFS_METER_ELECTIONS,
     .help = "Times that this server has become the leader of a tablet."},
    {"master_leader", GAUGE, TFS_METER_MASTER_LEADER,
     .help = "1 if this server leads the masters."},
    {"master_term", GAUGE, TFS_METER_MASTER_TERM,
     .help = "The masters' Raft term, which each election raises; 0 on other servers."},
    {"cut_off", GAUGE, TFS_METER_CUT_OFF,
     .help = "1 if the last report to the masters failed."},
    {"replica_lag_entries", GAUGE, TFS_METER_LAG_ENTRIES,
     .help = "Log entries that the slowest follower of any tablet led here lacks."},
    {"damaged_blocks", GAUGE, TFS_METER_DAMAGED_BLOCKS,
     .help = "Blocks that have failed their checksum and are not yet replaced."},
    {"damaged_replicas", GAUGE, TFS_METER_DAMAGED_REPLICAS,
     .help = "Replicas that have such a block, cannot be opened, or have stopped."},
};
/* clang-format on */

static void put_heading(struct tfs_buffer *out, const char *name, enum kind kind, const char *help)
{
    tfs_buffer_printf(out, "# HELP tabletfs_%s %s\n# TYPE tabletfs_%s %s\n", name, help, name,
                      kind_names[kind]);
}

/* Leaves the braces open for more labels. */
static void begin_sample(struct tfs_buffer *out, const char *name, const char *suffix,
                         const struct tfs_figures *server)
{
    tfs_buffer_printf(out, "tabletfs_%s%s{server=\"%" PRIu64 "\",address=\"", name, suffix,
                      server->server_id);
    for (const char *next = server->address; *next != '\0'; next++) {
        if (*next == '"' || *next == '\\' || *next == '\n')
            tfs_buffer_put_u8(out, '\\');
        tfs_buffer_put_u8(out, *next == '\n' ? 'n' : (uint8_t)*next);
    }
    tfs_buffer_put_u8(out, '"');
}

static void put_histogram(struct tfs_buffer *out, const struct metric *metric,
                          const struct tfs_figures *server)
{
    const uint64_t *slots = &server->slots[metric->meter];
    uint64_t count = 0;
    for (size_t bucket = 0; bucket < TFS_BUCKETS; bucket++) {
        count += slots[bucket];
        begin_sample(out, metric->name, "_bucket", server);
        if (bucket + 1 < TFS_BUCKETS)
            tfs_buffer_printf(out, ",le=\"%g\"} %" PRIu64 "\n",
                              (double)tfs_bucket_bound_us(bucket) / TFS_SECOND_US, count);
        else
            tfs_buffer_printf(out, ",le=\"+Inf\"} %" PRIu64 "\n", count);
    }
    begin_sample(out, metric->name, "_sum", server);
    tfs_buffer_printf(out, "} %.6f\n", (double)slots[TFS_BUCKETS] / TFS_SECOND_US);
    begin_sample(out, metric->name, "_count", server);
    tfs_buffer_printf(out, "} %" PRIu64 "\n", count);
}

static void put_samples(struct tfs_buffer *out, const struct metric *metric,
                        const struct tfs_figures *server)
{
    if (metric->kind == HISTOGRAM) {
        put_histogram(out, metric, server);
        return;
    }
    begin_sample(out, metric->name, "", server);
    tfs_buffer_printf(out, "%s} %" PRIu64 "\n", metric->label != NULL ? metric->label : "",
                      server->slots[metric->meter]);
}

void tfs_figures_print(struct tfs_buffer *out, const struct tfs_figures *servers, size_t count)
{
    put_heading(out, "up", GAUGE, "1 if the server answered.");
    for (size_t i = 0; i < count; i++) {
        begin_sample(out, "up", "", &servers[i]);
        tfs_buffer_printf(out, "} %d\n", servers[i].up);
    }
    for (const struct metric *metric = metrics; metric < metrics + TFS_COUNT(metrics); metric++) {
        if (metric->help != NULL)
            put_heading(out, metric->name, metric->kind, metric->help);
        for (size_t i = 0; i < count; i++) {
            if (servers[i].up)
                put_samples(out, metric, &servers[i]);
        }
    }
}
