/* Checks a history whose commits are all known. Versions give their order, so nothing is searched.
 */
#include "sim/cluster/history.h"
#include "sim/env/world.h"

#include <inttypes.h>
#include <stdlib.h>

/* A key's row from one commit on. */
struct change {
    const struct batch *batch;
    struct row row;
};

struct timelines {
    TFS_LIST(struct change) of[KEY_COUNT];
};

static void add_change(struct timelines *timelines, size_t key, struct change change)
{
    const struct change *earlier = timelines->of[key].items;
    const struct batch *batch = change.batch;
    size_t count = timelines->of[key].count;
    if (count > 0 && earlier[count - 1].batch->version == batch->version)
        sim_fail("batches %u and %u both have key %zu at one version",
                 earlier[count - 1].batch->serial, batch->serial, key);
    for (size_t i = 0; i < count && batch->acknowledged; i++) {
        if (earlier[i].batch->begin_us > batch->end_us)
            sim_fail("batch %u began after %u ended, and comes before it at key %zu",
                     earlier[i].batch->serial, batch->serial, key);
    }
    SIM_PUSH(&timelines->of[key], change);
}

static void replay(const struct batch **commits, size_t count, struct timelines *timelines)
{
    struct rows rows = {0};
    for (size_t i = 0; i < count; i++) {
        const struct batch *batch = commits[i];
        uint8_t keys[KEY_COUNT];
        size_t key_count = batch_keys(batch, &rows, keys);
        if (!batch_apply(batch, &rows))
            sim_fail("batch %u committed, and should have been refused", batch->serial);
        if (batch->expected_version != 0 && commits[i - 1]->version != batch->expected_version)
            sim_fail("batch %u committed, though its condition no longer held", batch->serial);
        for (size_t j = 0; j < key_count && !batch->conjectured; j++)
            add_change(timelines, keys[j], (struct change){batch, rows.of[keys[j]]});
    }
}

/* A row is read with no snapshot, so a batch that is still under way may later take a version below
 * the one that came with it. The read is of the last commit that can have left the row so. */
static void place_row_reading(struct reading *reading, const struct timelines *timelines)
{
    uint64_t version = reading->rows[0].exists ? reading->version : 0;
    for (size_t i = 0; i < timelines->of[reading->first].count; i++) {
        struct change change = timelines->of[reading->first].items[i];
        if (change.batch->version <= reading->version && change.batch->begin_us < reading->end_us &&
            row_equal(change.row, reading->rows[0]))
            version = change.batch->version;
    }
    reading->version = version;
}

static bool is_of_row(const struct reading *reading)
{
    return reading->end == reading->first + 1;
}

static void check_reading(const struct reading *reading, const struct timelines *timelines)
{
    struct rows rows;
    for (size_t key = reading->first; key < reading->end; key++) {
        const struct change *changes = timelines->of[key].items;
        rows.of[key] = (struct row){0};
        for (size_t i = 0; i < timelines->of[key].count; i++) {
            const struct batch *batch = changes[i].batch;
            bool seen = batch->version <= reading->version;
            bool due = reading->kind == READ_PAST
                           ? batch->version <= reading->wanted_version
                           : reading->kind == READ_LATEST && batch->acknowledged &&
                                 batch->end_us < reading->begin_us;
            if (seen)
                rows.of[key] = changes[i].row;
            if (seen ? batch->begin_us > reading->end_us : due)
                sim_fail("the read that began at %.6f is at version %" PRIu64 ", so it %s batch %u",
                         (double)reading->begin_us / TFS_SECOND_US, reading->version,
                         seen ? "foresees" : "misses", batch->serial);
        }
    }
    if (reading->kind == READ_PAST && reading->version > reading->wanted_version)
        sim_fail("a read of version %" PRIu64 " is of a later one", reading->wanted_version);
    history_compare("a read", reading->version, &rows, reading->rows, reading->first, reading->end);
}

/* What one read has seen, every later one must. */
static void check_order(const struct reading *earlier, const struct reading *later,
                        const struct timelines *timelines)
{
    if (later->kind != READ_LATEST || earlier->end_us > later->begin_us ||
        earlier->version <= later->version)
        return;
    if (is_of_row(earlier) && !earlier->rows[0].exists)
        return; /* it cannot be told which delete it saw */
    size_t end = TFS_MIN(earlier->end, later->end);
    for (size_t key = TFS_MAX(earlier->first, later->first); key < end; key++) {
        for (size_t i = 0; i < timelines->of[key].count; i++) {
            const struct batch *batch = timelines->of[key].items[i].batch;
            if (batch->version > later->version && batch->version <= earlier->version)
                sim_fail("the read that began at %.6f misses batch %u, which another had seen",
                         (double)later->begin_us / TFS_SECOND_US, batch->serial);
        }
    }
}

typedef bool row_test(const struct batch *batch, size_t key, struct row row);

static bool is_absent(const struct batch *batch, size_t key, struct row row)
{
    (void)batch, (void)key;
    return !row.exists;
}

static bool is_unmatched(const struct batch *batch, size_t key, struct row row)
{
    return !where_matches(batch->where, key, row);
}

static bool blocks_insert(const struct batch *batch, size_t key, struct row row)
{
    return row.exists &&
           (!batch->replace || (batch->where.end != 0 && is_unmatched(batch, key, row)));
}

/* True if the key's row may have passed the test at some time while the batch ran. */
static bool may_have_been(const struct timelines *timelines, size_t key, row_test *test,
                          const struct batch *batch)
{
    bool possible = test(batch, key, (struct row){0});
    for (size_t i = 0; i < timelines->of[key].count; i++) {
        struct change change = timelines->of[key].items[i];
        if (change.batch->begin_us > batch->end_us)
            break;
        if (change.batch->acknowledged && change.batch->end_us < batch->begin_us)
            possible = false;
        possible |= test(batch, key, change.row);
    }
    return possible;
}

static void check_refusal(const struct batch *batch, const struct timelines *timelines)
{
    bool exists = batch->code == EEXIST;
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->lines[i].operation == (exists ? TFS_INSERT : TFS_UPDATE) &&
            may_have_been(timelines, batch->lines[i].key, exists ? blocks_insert : is_absent,
                          batch))
            return;
    }
    sim_fail("batch %u was refused with %s, for which it gave no cause while it ran", batch->serial,
             exists ? "EEXIST" : "ENOKEY");
}

static void check_no_match(const struct batch *batch, const struct timelines *timelines)
{
    for (size_t key = 0; key < KEY_COUNT; key++) {
        if (batch->count > 0 || !may_have_been(timelines, key, is_unmatched, batch))
            sim_fail("batch %u succeeded with no commit, though it had work to do", batch->serial);
    }
}

void history_check(struct history *history)
{
    size_t count;
    const struct batch **commits = history_commits(history, &count);
    struct timelines *timelines = sim_allocate(sizeof *timelines);
    replay(commits, count, timelines);
    for (size_t i = 0; i < history->readings.count; i++) {
        if (is_of_row(history->readings.items[i]))
            place_row_reading(history->readings.items[i], timelines);
        check_reading(history->readings.items[i], timelines);
        for (size_t j = 0; j < i; j++)
            check_order(history->readings.items[j], history->readings.items[i], timelines);
    }
    for (size_t i = 0; i < history->batches.count; i++) {
        const struct batch *batch = history->batches.items[i];
        if (batch->outcome == REFUSED && (batch->code == EEXIST || batch->code == ENOKEY))
            check_refusal(batch, timelines);
        if (batch->outcome == NO_MATCH)
            check_no_match(batch, timelines);
        if (batch->outcome == IN_DOUBT)
            sim_count(SIM_DOUBT_ABORTED);
    }
    for (size_t key = 0; key < KEY_COUNT; key++)
        free(timelines->of[key].items);
    free(timelines);
    free(commits);
}
