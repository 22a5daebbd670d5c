/* YCSB's records: a key, and ten fields of 100 random characters, each of them a cell.
 *
 * Records are numbered in key order. A load has the even ones, so that inserts fall among them. */
#pragma once

#include "generator.h"

#include <inttypes.h>
#include <stdio.h>

#define KEY_SPACING UINT64_C(100000000000)

enum {
    FIELDS = 10,
    KEY_BYTES = 23,
    COLUMN_BYTES = 8,
    VALUE_BYTES = 100,
    LOADED_SEED = 1 /* the generator's default */
};

/* Each ends with a NUL. */
struct text {
    char bytes[VALUE_BYTES + 1];
};

static inline struct text key_of(uint64_t record)
{
    struct text key;
    uint64_t state = record;
    snprintf(key.bytes, sizeof key.bytes, "user%019" PRIu64,
             record * KEY_SPACING + next(&state) % KEY_SPACING);
    return key;
}

static inline struct text column_of(unsigned field)
{
    struct text column = {"f:field0"};
    column.bytes[COLUMN_BYTES - 1] = (char)('0' + field);
    return column;
}

static inline struct text value_of(uint64_t record, unsigned field, uint64_t seed)
{
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    struct text value = {0};
    uint64_t state = next(&seed) + record * FIELDS + field;
    uint64_t bits = 0;
    for (size_t i = 0; i < VALUE_BYTES; i++, bits >>= 6) {
        if (i % 10 == 0)
            bits = next(&state);
        value.bytes[i] = letters[bits % 64];
    }
    return value;
}
