/* Once the faults have stopped: the cluster must recover, and hold what the history says. */
#include "cluster/node/parts.h"
#include "engine/wide/scan.h"
#include "sim/cluster/run.h"

#include <inttypes.h>
#include <stdlib.h>

#define RECOVERY_US (150 * TFS_SECOND_US)

struct audit {
    struct life *life;
    int64_t deadline_us;
    uint64_t version; /* of the last commit */
    struct rows rows; /* at that version */
};

static void insist(struct audit *audit, const char *what,
                   int (*step)(struct audit *audit, struct tfs_error *error))
{
    struct tfs_error error;
    for (int64_t pause_us = 50 * TFS_MILLISECOND_US; step(audit, &error) != 0;
         pause_us = TFS_MIN(2 * pause_us, 2 * TFS_SECOND_US)) {
        sim_log("waiting to %s: %s", what, error.message);
        if (sim.now_us > audit->deadline_us) {
            describe_cluster();
            sim_fail("no recovery: cannot %s: %s", what, error.message);
        }
        sim_sleep(pause_us);
    }
}

static int find_servers(struct audit *audit, struct tfs_error *error)
{
    (void)audit;
    for (const struct host *host = run.hosts; host < run.hosts + run.host_count; host++) {
        if (!host->retired && host_life(host) == NULL)
            return tfs_fail(error, EAGAIN, "%s has not started: %s", host->machine->name,
                            host->failure.message);
    }
    return 0;
}

/* It waits for every batch that is prepared, and an increment hides nothing that was there. */
static int write_every_key(struct audit *audit, struct tfs_error *error)
{
    struct batch *batch = work_begin_batch();
    for (; batch->count < KEY_COUNT; batch->count++)
        batch->lines[batch->count] = (struct line){(uint8_t)batch->count, TFS_INCREMENT, false};
    table_write(audit->life, batch, false, error);
    return batch->code;
}

static int read_every_key(struct audit *audit, struct tfs_error *error)
{
    audit->version = TFS_LATEST;
    return table_read(audit->life->client, &audit->version, 0, &audit->rows, error);
}

struct commit {
    uint64_t version;
    size_t lines;
};

struct commits {
    TFS_LIST(struct commit) batches;
    size_t alters;
};

static int list_commits(struct audit *audit, const struct tfs_table *table, struct commits *commits,
                        struct tfs_error *error)
{
    struct tfs_snapshot *snapshot = NULL;
    struct tfs_source *source = NULL;
    const struct tfs_batch *batch = NULL;
    TFS_TRY(tfs_client_snapshot(audit->life->client, table, audit->version, table->first_version,
                                &snapshot, error));
    int code = tfs_snapshot_commits(snapshot, 0, &source, error);
    while (code == 0 && (code = source->next(source, &batch, error)) == 0 && batch != NULL) {
        const struct tfs_vector *vectors = batch->vectors;
        for (size_t i = 0; i < batch->rows; i++) {
            struct commit commit = {(uint64_t)vectors[TFS_COMMIT_VERSION].integers[i],
                                    (size_t)vectors[TFS_COMMIT_ROWS].integers[i]};
            if (tfs_slice_equal(vectors[TFS_COMMIT_OPERATION].bytes[i], tfs_slice_of("alter")))
                commits->alters++;
            else
                SIM_PUSH(&commits->batches, commit);
        }
    }
    tfs_source_destroy(source);
    tfs_snapshot_destroy(snapshot);
    return code;
}

/* Every earlier commit must have been explained. */
static bool claim(struct commit commit)
{
    for (size_t i = 0; i < run.history.batches.count; i++) {
        struct batch *batch = run.history.batches.items[i];
        if (batch->outcome != COMMITTED || batch->listed || batch->version != commit.version)
            continue;
        struct rows before;
        if (batch_replaces_some(batch))
            history_rows_at(&run.history, commit.version - 1, &before);
        if ((batch->listed = batch_listed_lines(batch, &before) == commit.lines))
            return true;
    }
    return false;
}

static void expect_listed(uint64_t below_version)
{
    for (size_t i = 0; i < run.history.batches.count; i++) {
        const struct batch *batch = run.history.batches.items[i];
        if (batch->outcome == COMMITTED && !batch->listed && batch->version < below_version)
            sim_fail("batch %u was acknowledged at version %" PRIu64 ", and is lost", batch->serial,
                     batch->version);
    }
}

static int account_for_commits(struct audit *audit, struct tfs_error *error)
{
    struct commits commits = {0};
    const struct tfs_table *table = NULL;
    TFS_TRY(tfs_client_find(audit->life->client, TABLE_NAME, &table, error));
    int code = list_commits(audit, table, &commits, error);
    if (code == 0)
        check_alters(table->schema, commits.alters);
    for (size_t i = 0; i < run.history.batches.count; i++)
        run.history.batches.items[i]->listed = false;
    for (size_t i = 0; code == 0 && i < commits.batches.count; i++) {
        struct commit commit = commits.batches.items[i];
        struct rows rows;
        if (claim(commit))
            continue;
        expect_listed(commit.version);
        code = table_read(audit->life->client, &commit.version, 0, &rows, error);
        if (code == 0)
            history_explain(&run.history, commit.version, commit.lines, &rows);
    }
    if (code == 0)
        expect_listed(TFS_LATEST);
    free(commits.batches.items);
    tfs_table_release(table);
    return code;
}

static int scan_replica(const struct audit *audit, struct tfs_tablet *tablet, struct rows *rows,
                        struct tfs_error *error)
{
    struct whole_spec whole;
    struct tfs_source *source = NULL;
    struct tfs_tablet_stat stat = tfs_tablet_stat(tablet);
    if (stat.version < audit->version || stat.prepared > 0)
        return tfs_fail(error, EAGAIN, "it lags, or has a prepared batch");
    const struct tfs_schema *schema = tfs_tablet_schema(tablet);
    struct tfs_layout *layout = tfs_tablet_layout(tablet);
    shape_spec(schema, audit->version, &whole);
    int code = (tfs_schema_is_wide(schema) ? tfs_wide_scan_open
                                           : tfs_scan_open)(layout, &whole.spec, &source, error);
    if (code == 0)
        code = shape_collect(run.shape, source, schema, rows, error);
    tfs_source_destroy(source);
    tfs_layout_release(layout);
    tfs_schema_release(schema);
    return code;
}

static int compare_replica(const struct audit *audit, const struct tfs_table *table, size_t index,
                           uint64_t server_id, struct tfs_error *error)
{
    struct rows found = {0};
    struct rows wanted = {0};
    struct tfs_replica *replica = NULL;
    const struct host *host = run.hosts;
    while (host < run.hosts + run.host_count &&
           !(host->serves && host_life(host) != NULL && host->life->node->id == server_id))
        host++;
    if (host == run.hosts + run.host_count)
        return tfs_fail(error, EAGAIN, "a replica is on a server that is gone");
    int code = tfs_server_find(host->life->node->server, table->tablet_ids[index], &replica, error);
    uint64_t epoch = table->spans[index].epoch;
    if (code == 0)
        code = scan_replica(audit, replica->tablet, &found, error);
    if (code == 0)
        code = tfs_tablet_check_epoch(replica->tablet, epoch, error);
    tfs_replica_release(replica);
    if (code != 0)
        return tfs_context(error, "%s", host->machine->name);
    for (size_t key = 0; key < KEY_COUNT; key++)
        wanted.of[key] =
            table_tablet_of(table, key) == index ? audit->rows.of[key] : wanted.of[key];
    history_compare(host->machine->name, audit->version, &wanted, found.of, 0, KEY_COUNT);
    return 0;
}

static int check_health(struct tfs_client *client, const struct tfs_table *table,
                        struct tfs_error *error)
{
    struct tfs_arena arena = {0};
    struct tfs_census census = {0};
    int code = tfs_client_census(client, &arena, &census, error);
    for (size_t i = 0; code == 0 && i < census.tablet_count; i++) {
        const struct tfs_census_tablet *tablet = &census.tablets[i];
        size_t replicas =
            tablet->table_id == table->id ? table->schema->settings.replicas : run.replicas;
        if (tablet->health != TFS_TABLET_OK || tablet->placement.count != replicas)
            code = tfs_fail(error, EAGAIN, "tablet %" PRIu64 " has health %d and %zu replicas",
                            tablet->id, tablet->health, tablet->placement.count);
    }
    tfs_arena_destroy(&arena);
    return code;
}

/* Only a scrub finds damage that nothing has read. */
static int compare_replicas(struct audit *audit, struct tfs_error *error)
{
    struct tfs_client *client = audit->life->client;
    const struct tfs_table *table = NULL;

    TFS_TRY(tfs_client_find(client, TABLE_NAME, &table, error));
    int code = check_health(client, table, error);
    if (code == 0)
        code = tfs_client_upkeep(client, table, TFS_UPKEEP_SCRUB, error);
    for (size_t i = 0; code == 0 && i < table->tablet_count; i++) {
        const struct tfs_placement *placement = &table->placements[i];
        for (size_t j = 0; code == 0 && j < placement->count; j++) {
            if (compare_replica(audit, table, i, placement->members[j].server_id, error) != 0)
                code = tfs_context(error, "tablet %" PRIu64, table->tablet_ids[i]);
        }
    }
    for (size_t i = 0; code == 0 && i < table->tablet_count; i++)
        sim.counts[SIM_SPLIT] += table->spans[i].lower.size > 0;
    tfs_table_release(table);
    return code;
}

static int read_keyless(struct audit *audit, struct tfs_error *error)
{
    return check_keyless_tables(audit->life->client, error);
}

void audit(void *life)
{
    struct rows wanted;
    struct audit audit = {life, sim.now_us + RECOVERY_US, .version = 0};
    insist(&audit, "start", find_servers);
    insist(&audit, "write", write_every_key);
    insist(&audit, "read", read_every_key);
    insist(&audit, "list the commits", account_for_commits);
    history_check(&run.history);
    history_rows_at(&run.history, TFS_LATEST, &wanted);
    history_compare("the table", audit.version, &wanted, audit.rows.of, 0, KEY_COUNT);
    insist(&audit, "compare the replicas", compare_replicas);
    insist(&audit, "read the tables that had no key", read_keyless);
    check_side_tables(audit.life->client);
}
