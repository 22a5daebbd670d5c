/* RocksDB as a store of cells. A key is the row and then the column. Any failure ends the process.
 */
#pragma once

#include <rocksdb/c.h>

enum rocks_use {
    FOR_LOADING,
    FOR_SERVING
};

/* Makes the database if it is missing. */
rocksdb_t *rocks_open(const char *path, enum rocks_use use);

/* Takes what a call has left in its last argument. */
void rocks_check(const char *failure);

void rocks_put(rocksdb_writebatch_t *batch, const char *row, const char *column, const char *value);

/* Ends a walk, which must have met no error. */
void rocks_end_walk(rocksdb_iterator_t *cells);
