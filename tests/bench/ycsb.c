/* Runs YCSB's workloads with one client, on a table and a RocksDB that hold gen_cells's output.
 *
 *     ycsb TABLE DATABASE RECORDS OPERATIONS WORKLOADS
 *
 * For each letter of WORKLOADS it prints that letter and each side's mean seconds an operation.
 * The sides take turns at the same operations. Every read is compared with a model, off the clock,
 * and so at the end is every record that was written.
 */
#include "ycsb.h"

#include "driver.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ZIPF_EXPONENT 0.99
#define SCATTER UINT64_C(2654435761) /* a prime, so that no two ranks share a record */

enum {
    SIDES = 2,
    ROUNDS = 5 /* since a disk's speed drifts */
};

static const struct workload {
    char letter;
    enum kind read, write;
    unsigned write_percent;
} WORKLOADS[] = {
    {'A', READ, UPDATE, 50},
    {'B', READ, UPDATE, 5},
    {'C', READ, UPDATE, 0},
    {'E', SCAN, INSERT, 5},
};

/* The seed of each value, or 0 in a record that is absent. */
struct record {
    uint32_t seeds[FIELDS];
    bool written;
};

struct side {
    const struct store *store;
    void *state;
    uint64_t random;
    uint32_t last_seed;
    size_t loaded;
    const double *ranks;  /* for each, the sum of the weights up to it */
    struct record *model; /* twice as many as were loaded */
    struct lines found, expected;
};

static void add(struct lines *lines, const char *bytes, size_t size)
{
    memcpy(lines->bytes + lines->size, bytes, size);
    lines->size += size;
}

#define ADD_LITERAL(lines, literal) add(lines, literal, sizeof(literal) - 1)

void add_cell(struct lines *lines, const char *key, const char *column, const char *value)
{
    int field = column[COLUMN_BYTES - 1] - '0';
    if (field == 0) {
        ADD_LITERAL(lines, "{\"row\":\"");
        add(lines, key, KEY_BYTES);
    }
    ADD_LITERAL(lines, "\",\"");
    add(lines, column, COLUMN_BYTES);
    ADD_LITERAL(lines, "\":\"");
    add(lines, value, VALUE_BYTES);
    if (field == FIELDS - 1)
        ADD_LITERAL(lines, "\"}\n");
}

static double *weigh_ranks(size_t count)
{
    double *ranks = calloc(count, sizeof *ranks);
    require(ranks != NULL, "ranks");
    for (size_t i = 0; i < count; i++)
        ranks[i] = (i > 0 ? ranks[i - 1] : 0) + pow((double)i + 1, -ZIPF_EXPONENT);
    return ranks;
}

/* A loaded record, by Zipf's law. The popular ones lie all over the table. */
static size_t draw_loaded(struct side *side)
{
    double point = (double)(next(&side->random) >> 11) * 0x1p-53 * side->ranks[side->loaded - 1];
    size_t low = 0;
    for (size_t high = side->loaded - 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (side->ranks[middle] < point)
            low = middle + 1;
        else
            high = middle;
    }
    return 2 * ((low + 1) * SCATTER % side->loaded);
}

static size_t draw_absent(struct side *side)
{
    for (;;) {
        size_t record = 2 * (next(&side->random) % side->loaded) + 1;
        if (!side->model[record].written)
            return record;
    }
}

static void check_found(struct side *side, size_t record, unsigned count)
{
    side->expected.size = 0;
    for (; count > 0 && record < 2 * side->loaded; record++) {
        const uint32_t *seeds = side->model[record].seeds;
        if (seeds[0] == 0)
            continue;
        struct text key = key_of(record);
        for (unsigned i = 0; i < FIELDS; i++)
            add_cell(&side->expected, key.bytes, column_of(i).bytes,
                     value_of(record, i, seeds[i]).bytes);
        count--;
    }
    require(side->found.size == side->expected.size &&
                memcmp(side->found.bytes, side->expected.bytes, side->found.size) == 0,
            "a record differs");
}

/* Returns the seconds that the store took. */
static double perform(struct side *side, enum kind kind, size_t record)
{
    struct operation operation = {
        .key = key_of(record),
        .field = between(&side->random, 0, FIELDS - 1),
        .records = kind == SCAN ? between(&side->random, 1, MAX_SCAN_RECORDS) : 1,
    };
    for (unsigned i = 0; i < FIELDS; i++) {
        if (kind == INSERT || (kind == UPDATE && i == operation.field)) {
            side->model[record].written = true;
            side->model[record].seeds[i] = ++side->last_seed;
            operation.values[i] = value_of(record, i, side->last_seed);
        }
    }
    side->found.size = 0;
    double began = now();
    side->store->perform[kind](side->state, &operation, &side->found);
    double seconds = now() - began;
    if (kind == READ || kind == SCAN)
        check_found(side, record, operation.records);
    return seconds;
}

static double take_turn(struct side *side, const struct workload *workload, size_t operations)
{
    double seconds = 0;
    for (size_t i = 0; i < operations; i++) {
        bool writes = between(&side->random, 1, 100) <= workload->write_percent;
        enum kind kind = writes ? workload->write : workload->read;
        seconds += perform(side, kind, kind == INSERT ? draw_absent(side) : draw_loaded(side));
    }
    return seconds;
}

static void run(struct side *sides, const struct workload *workload, size_t operations)
{
    double seconds[SIDES] = {0};
    size_t turn = (operations + ROUNDS - 1) / ROUNDS;
    for (size_t i = 0; i < (size_t)ROUNDS * SIDES; i++)
        seconds[i % SIDES] += take_turn(&sides[i % SIDES], workload, turn);
    double done = (double)(turn * ROUNDS);
    printf("%c %.9f %.9f\n", workload->letter, seconds[0] / done, seconds[1] / done);
}

static void open_side(struct side *side, const struct store *store, const char *path, size_t loaded,
                      const double *ranks)
{
    side->store = store;
    side->state = store->open(path);
    side->random = 1;
    side->last_seed = LOADED_SEED;
    side->loaded = loaded;
    side->ranks = ranks;
    side->model = calloc(2 * loaded, sizeof *side->model);
    require(side->model != NULL, "the model");
    for (size_t i = 0; i < loaded * FIELDS; i++)
        side->model[2 * (i / FIELDS)].seeds[i % FIELDS] = LOADED_SEED;
}

static void close_side(struct side *side)
{
    for (size_t record = 0; record < 2 * side->loaded; record++) {
        if (side->model[record].written)
            perform(side, READ, record);
    }
    side->store->close(side->state);
    free(side->model);
}

int main(int argc, char **argv)
{
    size_t loaded = argc == 6 ? strtoul(argv[3], NULL, 10) : 0;
    size_t operations = argc == 6 ? strtoul(argv[4], NULL, 10) : 0;
    /* The inserts must find room. */
    if (operations == 0 || operations + ROUNDS > loaded) {
        fputs("usage: ycsb TABLE DATABASE RECORDS OPERATIONS ABCE, with fewer operations than "
              "records\n",
              stderr);
        return 2;
    }
    static struct side sides[SIDES];
    double *ranks = weigh_ranks(loaded);
    open_side(&sides[0], &ROW_FILES, argv[1], loaded, ranks);
    open_side(&sides[1], &ROCKSDB, argv[2], loaded, ranks);
    for (size_t i = 0; i < COUNT(WORKLOADS); i++) {
        if (strchr(argv[5], WORKLOADS[i].letter) != NULL)
            run(sides, &WORKLOADS[i], operations);
    }
    for (size_t i = 0; i < SIDES; i++)
        close_side(&sides[i]);
    free(ranks);
    return fclose(stdout) == 0 ? 0 : 1;
}
