/* Each operation, and what it does to the model. */
#include "sim/nth/nth.h"

enum {
    KEYS = 48,
    EXTRA = 7,
    LOAD_SERIAL = 8
};

/* Of every `step`th key. It deletes one in five, and leaves some notes as they were. */
static struct batch make_batch(uint32_t serial, size_t step)
{
    struct batch batch = {.serial = serial};
    for (size_t key = serial % step; key < KEYS; key += step) {
        bool deletes = batch.count % 5 == 4;
        batch.lines[batch.count] = (struct line){(uint8_t)key, deletes ? TFS_DELETE : TFS_UPSERT,
                                                 !deletes && batch.count % 3 != 0};
        batch.count++;
    }
    return batch;
}

static int load(uint32_t serial, size_t step, struct tfs_error *error)
{
    struct batch batch = make_batch(serial, step);
    batch_apply(&batch, &trial.state.rows);
    TFS_TRY(table_load(&batch, false, error));
    if (trial.past_version == 0) {
        trial.past_version = batch.version;
        trial.past = trial.state.rows;
    }
    return 0;
}

static int load_small(struct tfs_error *error)
{
    struct batch batch = make_batch(LOAD_SERIAL, 3);
    return table_load(&batch, false, error);
}

static int load_bulk(struct tfs_error *error)
{
    struct batch batch = make_batch(LOAD_SERIAL, 3);
    return table_load(&batch, true, error);
}

static int flush(struct tfs_error *error)
{
    return table_upkeep(TFS_UPKEEP_FLUSH, error);
}

static int compact(struct tfs_error *error)
{
    return table_upkeep(TFS_UPKEEP_COMPACT, error);
}

static int split(struct tfs_error *error)
{
    return table_upkeep(TFS_UPKEEP_SPLIT, error);
}

static int alter(struct tfs_error *error)
{
    return table_alter((struct alter){.extra = EXTRA}, error);
}

static int drop(struct tfs_error *error)
{
    return table_drop(trial.operation->start == FILLED, error);
}

static void made(struct state *state)
{
    state->exists = true;
}

static void defined(struct state *state)
{
    state->defined = true;
    state->tablets = trial.operation->tablets;
}

static void loaded(struct state *state)
{
    struct batch batch = make_batch(LOAD_SERIAL, 3);
    batch_apply(&batch, &state->rows);
}

static void halved(struct state *state)
{
    state->tablets *= 2;
}

static void altered(struct state *state)
{
    state->extra = EXTRA;
}

static void dropped(struct state *state)
{
    *state = (struct state){0};
}

const struct operation operations[] = {
    {"create", NO_TABLE, 0, table_make, made},   {"define", NO_SCHEMA, 2, table_define, defined},
    {"load-one", FILLED, 1, load_small, loaded}, {"load-two", FILLED, 2, load_small, loaded},
    {"bulk-new", NO_ROWS, 2, load_bulk, loaded}, {"bulk-over", FILLED, 1, load_bulk, loaded},
    {"flush", FILLED, 1, flush, NULL},           {"compact", FILLED, 1, compact, NULL},
    {"split", FILLED, 1, split, halved},         {"alter", FILLED, 2, alter, altered},
    {"drop", FILLED, 2, drop, dropped},          {"drop-empty", NO_ROWS, 2, drop, dropped},
};
const size_t operation_count = TFS_COUNT(operations);

int operation_prepare(struct tfs_error *error)
{
    if (trial.operation->start == NO_TABLE)
        return 0;
    made(&trial.state);
    TFS_TRY(table_make(error));
    if (trial.operation->start == NO_SCHEMA)
        return 0;
    defined(&trial.state);
    TFS_TRY(table_define(error));
    if (trial.operation->start == NO_ROWS)
        return 0;
    TFS_TRY(load(1, 2, error));
    TFS_TRY(flush(error));
    TFS_TRY(load(2, 3, error));
    TFS_TRY(flush(error));
    return load(3, 5, error);
}
