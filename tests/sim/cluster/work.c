/* The workers: each draws operations, and records what came of them. */
#include "sim/cluster/run.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    HOT_KEYS = 8,

    MAX_TABLETS_TO_SPLIT = 3
};

void work_judge(const struct life *life, const char *what, int code, const struct tfs_error *error)
{
    if (code == 0 || life->process->dead)
        return;
    sim_log("%s fails with %s: %s", what, strerrorname_np(code), error->message);
    bool explained = code == ETIMEDOUT || code == ECANCELED || code == EEXIST || code == ENOKEY ||
                     code == ETIME || (code == EIO && run.disk_failed) ||
                     (code == ENOSPC && run.disk_filled);
    if (!explained)
        sim_fail("%s fails with %s: %s", what, strerrorname_np(code), error->message);
}

struct batch *work_begin_batch(void)
{
    struct batch *batch = sim_allocate(sizeof *batch);
    SIM_PUSH(&run.history.batches, batch);
    batch->serial = (uint32_t)run.history.batches.count;
    batch->begin_us = ++sim.now_us;
    return batch;
}

static size_t draw_key(void)
{
    return sim_one_in(3) ? sim_below(HOT_KEYS) * (KEY_COUNT / HOT_KEYS + 1) : sim_below(KEY_COUNT);
}

static enum tfs_operation draw_operation(bool mixed)
{
    static const enum tfs_operation operations[] = {TFS_INSERT,    TFS_UPSERT,    TFS_UPDATE,
                                                    TFS_INCREMENT, TFS_INCREMENT, TFS_DELETE};
    enum tfs_operation operation = operations[sim_below(TFS_COUNT(operations))];
    /* A wide table has only one way to put, and increments in batches of their own. */
    if (run.shape == &wide_shape &&
        (operation <= TFS_UPDATE || (mixed && operation == TFS_INCREMENT)))
        return TFS_UPSERT;
    return operation;
}

static void draw_lines(struct batch *batch, size_t count)
{
    bool taken[KEY_COUNT] = {0};
    bool mixed = !batch->replace && sim_one_in(4);
    bool careless = batch->replace || sim_one_in(8);
    bool ascending = sim_one_in(2);
    enum tfs_operation operation = batch->replace ? TFS_INSERT : draw_operation(mixed);
    for (size_t i = 0, key = draw_key(); i < 4 * count && batch->count < count; i++) {
        key = ascending ? (key + 1) % KEY_COUNT : draw_key();
        operation = mixed ? draw_operation(true) : operation;
        bool doomed = operation == (run.guess.of[key].exists ? TFS_INSERT : TFS_UPDATE);
        if (taken[key] || (doomed && !careless && i + 1 < 4 * count))
            continue;
        taken[key] = true;
        bool has_note = operation <= TFS_UPSERT || (operation == TFS_UPDATE && key % 2 == 0);
        batch->lines[batch->count++] = (struct line){(uint8_t)key, (uint8_t)operation, has_note};
    }
}

static void log_batch(const struct batch *batch, bool bulk)
{
    char text[16 * MAX_LINES] = "";
    struct where where = batch->where;
    for (size_t i = 0, size = 0; sim.verbose && i < batch->count; i++)
        size += (size_t)sprintf(text + size, " %.3s:%d",
                                tfs_operation_name(batch->lines[i].operation), batch->lines[i].key);
    sim_log("batch %u begins%s%s%s", batch->serial, bulk ? " bulk" : "",
            batch->replace ? " replace" : "", text);
    if (where.end != 0)
        sim_log("batch %u is where %zu <= key < %zu and n >= %" PRId64, batch->serial, where.first,
                where.end, where.least_n);
}

static void send_batch(struct life *life, struct batch *batch, bool bulk)
{
    struct tfs_error error;
    log_batch(batch, bulk);
    table_write(life, batch, bulk, &error);
    sim_log("batch %u ends with outcome %d at %" PRIu64, batch->serial, batch->outcome,
            batch->version);
    work_judge(life, "a batch", batch->code, &error);
    if (batch->outcome == REFUSED)
        sim_count(SIM_REFUSED_BATCH);
    if (!batch->acknowledged)
        return;
    sim.counts[SIM_WIDE_BATCH] += run.shape == &wide_shape;
    if (batch->where.end != 0)
        sim_count(batch->replace ? SIM_WHERE_REPLACE : SIM_WHERE_UPDATE);
    else
        sim_count(batch->replace ? SIM_REPLACE : bulk ? SIM_BULK_BATCH : SIM_SMALL_BATCH);
    batch_apply(batch, &run.guess);
    run.last_version = TFS_MAX(run.last_version, batch->version);
}

static void write_batch(struct life *life, size_t count, bool bulk)
{
    struct batch *batch = work_begin_batch();
    batch->replace = count > 16 && sim_one_in(6);
    batch->expected_version = sim_one_in(40) ? run.last_version : 0;
    draw_lines(batch, count);
    send_batch(life, batch, bulk);
}

/* A delete or a replace of the rows that match, or a compare-and-set of some of them. */
static void write_where(struct life *life)
{
    struct batch *batch = work_begin_batch();
    bool wide = run.shape == &wide_shape;
    size_t first = draw_key();
    size_t end = first + (size_t)sim_spread(1, 32);
    batch->where = (struct where){first, TFS_MIN(end, (size_t)KEY_COUNT), 0, wide};
    if (!wide)
        batch->where.least_n = TFS_MIN(run.guess.of[first].n, batch_n(batch, 0));
    batch->replace = wide || sim_one_in(2);
    bool has_lines = !batch->replace || sim_one_in(2);
    for (size_t key = first; has_lines && key < batch->where.end; key++) {
        struct row row = run.guess.of[key];
        bool fits = where_matches(batch->where, key, row) || (batch->replace && !row.exists);
        if (key == first || sim_one_in(fits ? 3 : 32))
            batch->lines[batch->count++] =
                (struct line){(uint8_t)key, batch->replace ? TFS_INSERT : TFS_UPDATE, true};
    }
    send_batch(life, batch, has_lines && sim_one_in(8));
}

static void write_line(struct life *life)
{
    write_batch(life, 1, false);
}

static void write_small(struct life *life)
{
    write_batch(life, (size_t)sim_spread(2, sim_one_in(8) ? 64 : 8), false);
}

static void write_bulk(struct life *life)
{
    write_batch(life, (size_t)sim_spread(2, 96), true);
}

static void record(const struct life *life, const struct reading *reading, const struct rows *rows)
{
    size_t bytes = (reading->end - reading->first) * sizeof(struct row);
    if (life->process->dead)
        return;
    struct reading *kept = sim_allocate(sizeof *reading + bytes);
    *kept = *reading;
    kept->end_us = ++sim.now_us;
    memcpy(kept->rows, &rows->of[reading->first], bytes);
    SIM_PUSH(&run.history.readings, kept);
    sim_log("the read of keys %zu to %zu that began at %.6f is at %" PRIu64, reading->first,
            reading->end - 1, (double)reading->begin_us / TFS_SECOND_US, reading->version);
}

static void read_at(struct life *life, enum reading_kind kind, uint64_t version)
{
    static const enum sim_tally tallies[] = {SIM_SNAPSHOT, SIM_PAST_SNAPSHOT,
                                             SIM_FOLLOWER_SNAPSHOT};
    struct tfs_error error;
    struct rows rows;
    struct reading reading = {++sim.now_us, 0, kind, version, version, 0, KEY_COUNT};
    int64_t idle_us = sim_one_in(16) ? sim_spread(TFS_MILLISECOND_US, 2 * TFS_SECOND_US) : 0;
    int code = table_read(life->client, &reading.version, idle_us, &rows, &error);
    work_judge(life, "a snapshot", code, &error);
    if (code != 0)
        return;
    sim_count(tallies[kind]);
    record(life, &reading, &rows);
}

static void read_latest(struct life *life)
{
    read_at(life, life->host->follower_reads ? READ_FOLLOWER : READ_LATEST, TFS_LATEST);
}

static void read_past(struct life *life)
{
    size_t count = run.history.batches.count;
    const struct batch *batch = count > 0 ? run.history.batches.items[sim_below(count)] : NULL;
    if (batch != NULL && batch->acknowledged)
        read_at(life, READ_PAST, batch->version);
    else
        read_latest(life);
}

static void read_row(struct life *life)
{
    struct tfs_error error;
    struct rows rows;
    size_t key = draw_key();
    struct reading reading = {++sim.now_us, 0,
                              life->host->follower_reads ? READ_FOLLOWER : READ_LATEST,
                              .first = key, .end = key + 1};
    int code = table_read_row(life->client, key, &reading.version, &rows, &error);
    work_judge(life, "a row read", code, &error);
    if (code != 0)
        return;
    sim_count(SIM_ROW_READ);
    record(life, &reading, &rows);
}

static void alter(struct life *life)
{
    struct tfs_error error;
    work_judge(life, "an alter", alter_table(life, &error), &error);
}

static void make_table(struct life *life)
{
    struct tfs_error error;
    work_judge(life, "a side table", make_side_table(life, &error), &error);
}

static void keep_up(struct life *life)
{
    struct tfs_error error;
    const struct tfs_table *table = NULL;
    int code = tfs_client_find(life->client, TABLE_NAME, &table, &error);
    enum tfs_upkeep upkeep = sim_one_in(2) ? TFS_UPKEEP_FLUSH : TFS_UPKEEP_COMPACT;
    if (code == 0 && table->tablet_count <= MAX_TABLETS_TO_SPLIT && sim_one_in(6))
        upkeep = TFS_UPKEEP_SPLIT;
    sim_log("upkeep %d begins", upkeep);
    if (code == 0)
        code = tfs_client_upkeep(life->client, table, upkeep, &error);
    work_judge(life, "upkeep", code, &error);
    tfs_table_release(table);
}

static void operate(struct life *life)
{
    static const struct {
        unsigned thousandths;
        void (*run)(struct life *life);
    } operations[] = {
        {315, write_line}, {214, write_small}, {20, write_where}, {1, key_side_table},
        {25, write_bulk},  {100, read_latest}, {25, read_past},   {283, read_row},
        {2, make_table},   {5, alter},         {10, keep_up},
    };
    size_t i = 0;
    for (uint64_t draw = sim_below(1000); draw >= operations[i].thousandths; i++)
        draw -= operations[i].thousandths;
    sim_count(SIM_OPERATION);
    (life->host->reads_only ? read_row : operations[i].run)(life);
}

static struct tfs_monitor rest;

/* They work in bursts, so that a run lasts for many faults, and those meet work in progress. */
void work(void *context)
{
    struct life *life = context;
    while (!life->stopping && !life->process->dead) {
        bool works = run.working && run.operations_to_go > 0;
        if (works) {
            run.operations_to_go--;
            run.operations_running++;
            operate(life);
            run.operations_running--;
        }
        if (works && !sim_one_in(6))
            continue;
        sim_lock(&rest);
        sim_wait(&rest, sim.now_us + (int64_t)sim_below(TFS_SECOND_US));
        sim_unlock(&rest);
    }
}

void work_hurry(void)
{
    sim_wake(&rest, true);
}
