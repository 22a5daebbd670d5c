/* Finds the type that holds all of a column's values without loss. The result does not depend on
 * their order, or on how they are shared among guesses that are then merged. */
#pragma once

#include "column/text.h"

/* What a guess has seen. */
enum {
    TFS_SEEN_GAP = 1 << 0,    /* nothing, or NULL */
    TFS_SEEN_MARKER = 1 << 1, /* what is NULL in any type but text */
    TFS_SEEN_TEXT = 1 << 2,
    TFS_SEEN_BOOLEAN = 1 << 3,
    TFS_SEEN_DATE = 1 << 4,
    TFS_SEEN_TIMESTAMP = 1 << 5,
    TFS_SEEN_TIMESTAMPTZ = 1 << 6,
    TFS_SEEN_NUMBER = 1 << 7,
    TFS_SEEN_NOT_FINITE = 1 << 8, /* nan or inf */
    /* These say more of a number. */
    TFS_SEEN_POINT = 1 << 9, /* as its decimal mark, be it only because commas group it */
    TFS_SEEN_COMMA = 1 << 10,
    TFS_SEEN_EXPONENT = 1 << 11,
    TFS_SEEN_PAST_BIGINT = 1 << 12,
    TFS_SEEN_PAST_DOUBLE = 1 << 13,
    TFS_SEEN_SURE_MARK = 1 << 14, /* decimals that cannot be thousands, as those of 1.500 can */
    TFS_SEEN_GROUPS = 1 << 15,    /* that no option announced */
};

enum {
    TFS_DOUBLE_DIGITS = 15 /* that any double keeps */
};

/* All zero has seen nothing. */
struct tfs_guess {
    uint16_t seen;
    uint8_t whole_digits; /* the most before the decimal mark; this and `scale` stop at 255 */
    uint8_t scale;
};

/* True for NA, N/A, #N/A, null, NULL and \N. */
bool tfs_text_is_marker(struct tfs_slice text);

void tfs_guess_add(struct tfs_guess *guess, struct tfs_slice text, struct tfs_spelling spelling);
void tfs_guess_merge(struct tfs_guess *guess, struct tfs_guess other);

/* TFS_SEEN_POINT or TFS_SEEN_COMMA if it is of numbers that surely have that mark; otherwise 0. */
unsigned tfs_guess_decimal_mark(struct tfs_guess guess);

/* Numbers get room for larger ones to come: a bigint, or a decimal of 18 or 38 digits. */
struct tfs_type tfs_guess_type(struct tfs_guess guess);

/* The type that holds every value of `type`, and this text too. */
struct tfs_type tfs_type_admitting(struct tfs_type type, struct tfs_slice text,
                                   struct tfs_spelling spelling);
