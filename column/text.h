/* Values as text. The loops of the text formats use the inline parts in column/text/. */
#pragma once

#include "column/batch.h"

/* Reads one value. Text points at its input, and binary into `arena`. EINVAL, quoting the text and
 * naming the type, unless the type holds the value exactly; EFBIG past TFS_MAX_VALUE_BYTES.
 *
 * Every type but text and binary ignores outer spaces, and takes other spellings than its own:
 *   booleans     t, yes, y, on, 1 and their opposites, in any letter case
 *   numbers      +5, 007, 7.0, 7e0, .5; a float or double is the nearest one, or nan, inf or -inf
 *   dates        2026/3/1, 01.03.2026, 1 Mar 2026, March 1, 2026; in the years 0001 to 9999
 *   timestamps   such a date, then T or a space and 12:00, 12:00:07.25 or 2:05 PM, or nothing
 *   timestamptz  the same, then Z, UTC, +05, +0530 or +05:30, or nothing for UTC */
int tfs_value_parse(struct tfs_type type, struct tfs_slice text, struct tfs_arena *arena,
                    union tfs_value *out, struct tfs_error *error);

enum tfs_date_order {
    TFS_DATES_UNAMBIGUOUS,
    TFS_DATES_DMY,
    TFS_DATES_MDY
};

/* What a comma or a point in a number means. With any but the first, the digits before the
 * decimals may be grouped in threes, by the other mark, a space or an apostrophe. */
enum tfs_decimal_mark {
    TFS_DECIMALS_UNSTATED, /* a point; a comma is ambiguous */
    TFS_DECIMALS_POINT,
    TFS_DECIMALS_COMMA,
    TFS_DECIMALS_EITHER /* the last in the number; 1.000 is ambiguous, unless its zeros are kept */
};

/* What is known of the ambiguous spellings in a file. All zero is nothing. */
struct tfs_spelling {
    enum tfs_decimal_mark mark;
    enum tfs_date_order dates;
};

/* The same as tfs_value_parse, with that knowledge. */
int tfs_value_read(struct tfs_type type, struct tfs_slice text, struct tfs_spelling spelling,
                   struct tfs_arena *arena, union tfs_value *out, struct tfs_error *error);

/* Appends the value as every text format prints it, before that format's quoting. */
void tfs_value_format(struct tfs_buffer *out, struct tfs_type type, union tfs_value value);

/* The bytes that `count` rows from `start` take as CSV fields, with quotes and no separators. */
uint64_t tfs_vector_csv_bytes(const struct tfs_vector *vector, size_t start, size_t count);

/* How many bytes at the start are text, which is UTF-8 with no NUL. */
size_t tfs_text_valid_bytes(struct tfs_slice bytes);

/* Without the spaces and tabs around it. */
struct tfs_slice tfs_text_trim(struct tfs_slice text);

/* True if it is `word`, whatever the case of its ASCII letters. */
bool tfs_text_is_word(struct tfs_slice text, const char *word);

struct tfs_excerpt {
    char text[96];
};

/* Any bytes, for a message: in quotes, cut short, and with \xNN for what a terminal cannot show. */
struct tfs_excerpt tfs_text_excerpt(struct tfs_slice bytes);
