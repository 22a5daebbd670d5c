/* Each operation is a call into RocksDB, in this process. */
#include "driver.h"
#include "rocks.h"
#include "ycsb.h"

#include <stdlib.h>

struct state {
    rocksdb_t *database;
    rocksdb_readoptions_t *one_row, *many_rows;
    rocksdb_writeoptions_t *synced;
    rocksdb_writebatch_t *batch;
};

static void walk(rocksdb_iterator_t *cells, const char *from, unsigned records, struct lines *lines)
{
    rocksdb_iter_seek(cells, from, KEY_BYTES);
    for (unsigned left = records * FIELDS; left > 0 && rocksdb_iter_valid(cells); left--) {
        size_t key_bytes = 0, value_bytes = 0;
        const char *key = rocksdb_iter_key(cells, &key_bytes);
        const char *value = rocksdb_iter_value(cells, &value_bytes);
        require(key_bytes == KEY_BYTES + COLUMN_BYTES && value_bytes == VALUE_BYTES, "a cell");
        add_cell(lines, key, key + KEY_BYTES, value);
        rocksdb_iter_next(cells);
    }
    rocks_end_walk(cells);
}

static void read_record(void *context, const struct operation *operation, struct lines *lines)
{
    struct state *state = context;
    walk(rocksdb_create_iterator(state->database, state->one_row), operation->key.bytes, 1, lines);
}

static void scan(void *context, const struct operation *operation, struct lines *lines)
{
    struct state *state = context;
    walk(rocksdb_create_iterator(state->database, state->many_rows), operation->key.bytes,
         operation->records, lines);
}

static void put(struct state *state, const struct operation *operation, unsigned first,
                unsigned end)
{
    rocksdb_writebatch_clear(state->batch);
    for (unsigned i = first; i < end; i++)
        rocks_put(state->batch, operation->key.bytes, column_of(i).bytes,
                  operation->values[i].bytes);
    char *failure = NULL;
    rocksdb_write(state->database, state->synced, state->batch, &failure);
    rocks_check(failure);
}

static void update(void *state, const struct operation *operation, struct lines *lines)
{
    (void)lines;
    put(state, operation, operation->field, operation->field + 1);
}

static void insert(void *state, const struct operation *operation, struct lines *lines)
{
    (void)lines;
    put(state, operation, 0, FIELDS);
}

static void *open_database(const char *path)
{
    struct state *state = malloc(sizeof *state);
    require(state != NULL, path);
    *state = (struct state){rocks_open(path, FOR_SERVING), rocksdb_readoptions_create(),
                            rocksdb_readoptions_create(), rocksdb_writeoptions_create(),
                            rocksdb_writebatch_create()};
    rocksdb_readoptions_set_prefix_same_as_start(state->one_row, 1);
    rocksdb_readoptions_set_total_order_seek(state->many_rows, 1);
    rocksdb_writeoptions_set_sync(state->synced, 1);
    rocksdb_compact_range(state->database, NULL, 0, NULL, 0);
    return state;
}

static void close_database(void *context)
{
    struct state *state = context;
    rocksdb_writebatch_destroy(state->batch);
    rocksdb_writeoptions_destroy(state->synced);
    rocksdb_readoptions_destroy(state->many_rows);
    rocksdb_readoptions_destroy(state->one_row);
    rocksdb_close(state->database);
    free(state);
}

const struct store ROCKSDB = {
    open_database,
    {[READ] = read_record, [UPDATE] = update, [SCAN] = scan, [INSERT] = insert},
    close_database,
};
