/* What the fuzz targets share. */
#pragma once

#include "column/batch.h"

/* Each target defines this. The input has no slack after it. */
void fuzz(struct tfs_cursor *input);

/* Ends the run, so that libFuzzer keeps the input, unless the condition holds. */
#define EXPECT(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
/* The same, for a call that must succeed. It needs `error` in scope. */
#define MUST(call) ((call) == 0 ? (void)0 : fuzz_fail(__FILE__, __LINE__, error.message))
_Noreturn void fuzz_fail(const char *file, int line, const char *what);

/* Expects two texts to be the same, and shows them if not. */
void fuzz_expect_same(const struct tfs_buffer *a, const struct tfs_buffer *b);

/* What is left of the input, with slack and a NUL after it. */
struct tfs_buffer fuzz_rest(struct tfs_cursor *input);

/* The schema of a CREATE TABLE that is known to be good. */
const struct tfs_schema *fuzz_schema(const char *statement);

/* A table with a column of every type, named for it. Its key is (id, name). */
#define FUZZ_TABLE                                                                              \
    "CREATE TABLE (id int, name text, flag boolean, tiny tinyint, small smallint, big bigint, " \
    "single float, twice double DEFAULT 1, price decimal(10,2), huge decimal(38,9), day date, " \
    "at timestamp, atz timestamptz, short varchar(4), raw binary, PRIMARY KEY (id, name))"

#define FUZZ_WIDE_TABLE "CREATE TABLE (FAMILY a VERSIONS 3, FAMILY b TTL '30d' MIN_VERSIONS 1)"

/* Appends a line for each row, which tells any two values apart. */
void fuzz_describe(struct tfs_buffer *out, const struct tfs_batch *batch);

/* Decodes all that a tablet would of an entry of its log. */
void fuzz_decode_command(struct tfs_slice entry);
/* The same for a packet of Raft messages, and the entries in them. */
void fuzz_decode_raft(struct tfs_cursor body);
