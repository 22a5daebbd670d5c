/* The little of Thrift's compact protocol that Parquet's page headers and footer need. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum tfs_thrift_type {
    TFS_THRIFT_TRUE = 1,
    TFS_THRIFT_FALSE = 2,
    TFS_THRIFT_I8 = 3,
    TFS_THRIFT_I32 = 5,
    TFS_THRIFT_I64 = 6,
    TFS_THRIFT_BINARY = 8,
    TFS_THRIFT_LIST = 9,
    TFS_THRIFT_STRUCT = 12,
};

/* A struct being written. Field ids must ascend, by at most 15 at a time. */
struct tfs_thrift {
    struct tfs_buffer *out;
    int last_field;
};

/* Begins a struct that is not a field: the outermost one, or an item of a list. */
static inline struct tfs_thrift tfs_thrift_begin(struct tfs_buffer *out)
{
    return (struct tfs_thrift){out, 0};
}

/* Begins a struct that is a field of `parent`. */
struct tfs_thrift tfs_thrift_struct(struct tfs_thrift *parent, int field);
void tfs_thrift_end(struct tfs_thrift *thrift);

void tfs_thrift_bool(struct tfs_thrift *thrift, int field, bool value);
void tfs_thrift_i8(struct tfs_thrift *thrift, int field, int8_t value);
void tfs_thrift_i32(struct tfs_thrift *thrift, int field, int32_t value);
void tfs_thrift_i64(struct tfs_thrift *thrift, int field, int64_t value);
void tfs_thrift_binary(struct tfs_thrift *thrift, int field, struct tfs_slice value);
/* A struct with no fields, which is how most members of Parquet's unions look. */
void tfs_thrift_empty(struct tfs_thrift *thrift, int field);
/* The items follow: by tfs_buffer_put_signed, tfs_buffer_put_slice or tfs_thrift_begin. */
void tfs_thrift_list(struct tfs_thrift *thrift, int field, enum tfs_thrift_type item, size_t count);

/* We read only what we wrote, so a reader names the field that must come next, by its distance from
 * the one before. Anything else fails the cursor. */
int32_t tfs_thrift_read_i32(struct tfs_cursor *cursor, int step);
bool tfs_thrift_read_bool(struct tfs_cursor *cursor, int step);
void tfs_thrift_read_struct(struct tfs_cursor *cursor, int step);
void tfs_thrift_read_end(struct tfs_cursor *cursor);
