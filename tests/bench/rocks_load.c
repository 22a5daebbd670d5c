/* Loads the output of gen_cells into RocksDB, and prints the seconds that it took.
 *
 *     rocks_load DATABASE CELLS.csv SORTED.csv
 *
 * The clock runs only during the writes and one last sync of the log: reading, parsing and making
 * the batches cost RocksDB nothing, nor do the flushes that outlast the sync. It fails unless the
 * database then has exactly the cells of SORTED.csv.
 */
#include "driver.h"
#include "records.h"
#include "rocks.h"

#include <string.h>

enum {
    BATCH_CELLS = 10000
};

/* Each field has its separator. */
struct line {
    char row[KEY_BYTES + 1], column[COLUMN_BYTES + 1], value[VALUE_BYTES + 1];
};

static FILE *open_cells(const char *path)
{
    struct line header;
    FILE *file = fopen(path, "r");
    require(file != NULL && fgets((char *)&header, sizeof header, file) != NULL, path);
    return file;
}

static bool read_line(FILE *file, struct line *line)
{
    return fread(line, sizeof *line, 1, file) == 1;
}

static bool fill_batch(FILE *file, rocksdb_writebatch_t *batch)
{
    struct line line;
    rocksdb_writebatch_clear(batch);
    for (size_t cells = 0; cells < BATCH_CELLS && read_line(file, &line); cells++)
        rocks_put(batch, line.row, line.column, line.value);
    return rocksdb_writebatch_count(batch) > 0;
}

static double time_load(rocksdb_t *database, const char *path)
{
    FILE *file = open_cells(path);
    rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
    rocksdb_writeoptions_t *options = rocksdb_writeoptions_create();
    char *failure = NULL;
    double seconds = 0;
    while (fill_batch(file, batch)) {
        double began = now();
        rocksdb_write(database, options, batch, &failure);
        seconds += now() - began;
        rocks_check(failure);
    }
    double began = now();
    rocksdb_flush_wal(database, 1, &failure);
    seconds += now() - began;
    rocks_check(failure);
    rocksdb_writeoptions_destroy(options);
    rocksdb_writebatch_destroy(batch);
    require(feof(file) && fclose(file) == 0, path);
    return seconds;
}

/* A vector memtable is slow to read. */
static void flush(rocksdb_t *database)
{
    char *failure = NULL;
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    rocksdb_flush(database, options, &failure);
    rocks_check(failure);
    rocksdb_flushoptions_destroy(options);
}

static bool is_at(const rocksdb_iterator_t *cells, const struct line *line)
{
    size_t key_bytes = 0, value_bytes = 0;
    if (!rocksdb_iter_valid(cells))
        return false;
    const char *key = rocksdb_iter_key(cells, &key_bytes);
    const char *value = rocksdb_iter_value(cells, &value_bytes);
    return key_bytes == KEY_BYTES + COLUMN_BYTES && value_bytes == VALUE_BYTES &&
           memcmp(key, line->row, KEY_BYTES) == 0 &&
           memcmp(key + KEY_BYTES, line->column, COLUMN_BYTES) == 0 &&
           memcmp(value, line->value, VALUE_BYTES) == 0;
}

static void check_has(rocksdb_t *database, const char *path)
{
    FILE *file = open_cells(path);
    rocksdb_readoptions_t *options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_total_order_seek(options, 1);
    rocksdb_readoptions_set_fill_cache(options, 0);
    rocksdb_iterator_t *cells = rocksdb_create_iterator(database, options);
    rocksdb_iter_seek_to_first(cells);
    for (struct line line; read_line(file, &line); rocksdb_iter_next(cells))
        require(is_at(cells, &line), "a cell differs");
    require(!rocksdb_iter_valid(cells) && fclose(file) == 0, "there are too many cells");
    rocks_end_walk(cells);
    rocksdb_readoptions_destroy(options);
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: rocks_load DATABASE CELLS.csv SORTED.csv\n", stderr);
        return 2;
    }
    rocksdb_t *database = rocks_open(argv[1], FOR_LOADING);
    dprintf(STDOUT_FILENO, "%.6f\n", time_load(database, argv[2]));
    flush(database);
    check_has(database, argv[3]);
    rocksdb_close(database);
    return 0;
}
