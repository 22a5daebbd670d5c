/* Column types, and how their values are held in memory. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

#define TFS_MAX_VALUE_BYTES (16 * TFS_MIB)
enum {
    TFS_MAX_DECIMAL_DIGITS = 38,
    TFS_MAX_NARROW_DIGITS = 18
};

/* These numbers are stored. */
enum tfs_type_kind {
    TFS_BOOLEAN = 1,
    TFS_TINYINT,
    TFS_SMALLINT,
    TFS_INT,
    TFS_BIGINT,
    TFS_FLOAT,
    TFS_DOUBLE,
    TFS_DECIMAL,     /* the value times 10^scale */
    TFS_DATE,        /* days since 1970 */
    TFS_TIMESTAMP,   /* microseconds since 1970 */
    TFS_TIMESTAMPTZ, /* the same, in UTC */
    TFS_TEXT,        /* valid UTF-8 */
    TFS_BINARY,
};

struct tfs_type {
    uint8_t kind;
    uint8_t precision; /* of a decimal, as is `scale` */
    uint8_t scale;
    uint32_t max_characters; /* of a varchar(n); otherwise 0 */
};

/* Which member of a value or vector a type uses. These numbers are stored. */
enum tfs_storage {
    TFS_STORE_INTEGER, /* booleans, integers, dates, timestamps, and decimals up to 18 digits */
    TFS_STORE_REAL,    /* a float is held as the double that equals it */
    TFS_STORE_WIDE,    /* longer decimals */
    TFS_STORE_BYTES,
};

typedef __int128 tfs_int128;
typedef unsigned __int128 tfs_uint128;

union tfs_value {
    int64_t integer;
    double real;
    tfs_int128 wide;
    struct tfs_slice bytes;
};

/* These numbers are stored. */
enum tfs_state {
    TFS_SET,
    TFS_NULL,
    TFS_ABSENT, /* the writer left it out: it keeps its value, or takes the default */
};

/* One value on its own. Unless it is set, `value` is all zero. */
struct tfs_datum {
    union tfs_value value;
    enum tfs_state state;
};

static inline enum tfs_storage tfs_type_storage(struct tfs_type type)
{
    if (type.kind == TFS_TEXT || type.kind == TFS_BINARY)
        return TFS_STORE_BYTES;
    if (type.kind == TFS_FLOAT || type.kind == TFS_DOUBLE)
        return TFS_STORE_REAL;
    bool wide = type.kind == TFS_DECIMAL && type.precision > TFS_MAX_NARROW_DIGITS;
    return wide ? TFS_STORE_WIDE : TFS_STORE_INTEGER;
}

/* The bytes that one value takes in a vector. */
static inline size_t tfs_storage_bytes(enum tfs_storage storage)
{
    return storage == TFS_STORE_INTEGER || storage == TFS_STORE_REAL ? 8 : 16;
}

struct tfs_type_name {
    char text[24];
};

/* As a schema prints it: "int", "decimal(10,2)". */
struct tfs_type_name tfs_type_name(struct tfs_type type);
bool tfs_type_equal(struct tfs_type a, struct tfs_type b);
/* Integers, floats and decimals. */
bool tfs_type_is_number(struct tfs_type type);
/* A known kind, with only the parameters that it takes, and those in range. */
bool tfs_type_is_valid(struct tfs_type type);

void tfs_type_encode(struct tfs_buffer *out, struct tfs_type type);
/* Fails the cursor if the type is not valid. */
struct tfs_type tfs_type_decode(struct tfs_cursor *cursor);

/* The order of keys and statistics. -0 equals 0, and NaN comes last. */
int tfs_value_compare(enum tfs_storage storage, union tfs_value a, union tfs_value b);
/* Same state and same bits, so -0 differs from 0. */
bool tfs_datum_identical(enum tfs_storage storage, struct tfs_datum a, struct tfs_datum b);

/* Adds two values of a number type. False if the sum does not fit the type. */
bool tfs_value_add(struct tfs_type type, union tfs_value a, union tfs_value b,
                   union tfs_value *sum);

void tfs_value_encode(struct tfs_buffer *out, enum tfs_storage storage, union tfs_value value);
/* Bytes point into the cursor's input. */
union tfs_value tfs_value_decode(struct tfs_cursor *cursor, enum tfs_storage storage);
