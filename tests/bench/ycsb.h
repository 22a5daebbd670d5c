/* A side of the YCSB workloads. A write returns when it is durable. */
#pragma once

#include "records.h"

enum {
    MAX_SCAN_RECORDS = 100,
    MAX_RECORD_BYTES = 1280
};

/* Records as rows.jsonl spells them. */
struct lines {
    size_t size;
    char bytes[MAX_SCAN_RECORDS * MAX_RECORD_BYTES];
};

/* A record's cells come in order. Neither argument needs a NUL. */
void add_cell(struct lines *lines, const char *key, const char *column, const char *value);

struct operation {
    struct text key;
    unsigned field;             /* of an update */
    unsigned records;           /* of a scan */
    struct text values[FIELDS]; /* of an update or an insert */
};

enum kind {
    READ,
    UPDATE,
    SCAN,
    INSERT,
    KINDS
};

struct store {
    void *(*open)(const char *path);
    /* `lines` is empty, and takes what is read. A write may use it as it likes. */
    void (*perform[KINDS])(void *state, const struct operation *operation, struct lines *lines);
    void (*close)(void *state);
};

extern const struct store ROW_FILES, ROCKSDB;
