#include "rocks.h"

#include "records.h"

#include <string.h>
#include <unistd.h>

/* Together, the memory that tabletfs has by default. */
enum {
    MEMTABLE_BYTES = 64 << 20,
    MEMTABLES = 4,
    CACHE_BYTES = 256 << 20,
};

enum {
    BLOOM_BITS_PER_ROW = 10,
    BLOCK_BYTES = 16 << 10,
    WRITEBACK_BYTES = 1 << 20
};

void rocks_check(const char *failure)
{
    if (failure != NULL) {
        fprintf(stderr, "RocksDB: %s\n", failure);
        _exit(1);
    }
}

static void set_table_options(rocksdb_options_t *options)
{
    rocksdb_block_based_table_options_t *table = rocksdb_block_based_options_create();
    rocksdb_cache_t *cache = rocksdb_cache_create_lru(CACHE_BYTES);
    rocksdb_block_based_options_set_block_cache(table, cache);
    rocksdb_block_based_options_set_block_size(table, BLOCK_BYTES);
    /* A read asks for a row, so that is what the filters hold. */
    rocksdb_options_set_prefix_extractor(options,
                                         rocksdb_slicetransform_create_fixed_prefix(KEY_BYTES));
    rocksdb_block_based_options_set_whole_key_filtering(table, 0);
    rocksdb_block_based_options_set_filter_policy(
        table, rocksdb_filterpolicy_create_bloom_full(BLOOM_BITS_PER_ROW));
    rocksdb_options_set_block_based_table_factory(options, table);
    rocksdb_cache_destroy(cache);
    rocksdb_block_based_options_destroy(table);
}

/* A memtable that is sorted only when it is flushed, and no compactions until the load is over. */
static void set_loading_options(rocksdb_options_t *options)
{
    rocksdb_options_prepare_for_bulk_load(options);
    rocksdb_options_set_memtable_vector_rep(options);
    rocksdb_options_set_allow_concurrent_memtable_write(options, 0);
}

rocksdb_t *rocks_open(const char *path, enum rocks_use use)
{
    rocksdb_options_t *options = rocksdb_options_create();
    rocksdb_options_set_create_if_missing(options, 1);
    rocksdb_options_increase_parallelism(options, (int)sysconf(_SC_NPROCESSORS_ONLN));
    rocksdb_options_set_compression(options, rocksdb_lz4_compression);
    rocksdb_options_set_write_buffer_size(options, MEMTABLE_BYTES);
    rocksdb_options_set_max_write_buffer_number(options, MEMTABLES);
    rocksdb_options_set_bytes_per_sync(options, WRITEBACK_BYTES);
    if (use == FOR_LOADING)
        set_loading_options(options);
    set_table_options(options);
    char *failure = NULL;
    rocksdb_t *database = rocksdb_open(options, path, &failure);
    rocks_check(failure);
    rocksdb_options_destroy(options);
    return database;
}

void rocks_put(rocksdb_writebatch_t *batch, const char *row, const char *column, const char *value)
{
    char key[KEY_BYTES + COLUMN_BYTES];
    memcpy(key, row, KEY_BYTES);
    memcpy(key + KEY_BYTES, column, COLUMN_BYTES);
    rocksdb_writebatch_put(batch, key, sizeof key, value, VALUE_BYTES);
}

void rocks_end_walk(rocksdb_iterator_t *cells)
{
    char *failure = NULL;
    rocksdb_iter_get_error(cells, &failure);
    rocks_check(failure);
    rocksdb_iter_destroy(cells);
}
