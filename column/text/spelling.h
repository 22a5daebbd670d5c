/* Reads every spelling of a type, plainly. These take trimmed text that
 * is not empty. Each returns NULL for a value, and otherwise why there is none, which is "" if the
 * text is nothing like the type. */
#pragma once

#include "column/text.h"

#define TFS_OUT_OF_RANGE "it is out of range"

const char *tfs_spelled_boolean(struct tfs_slice text, union tfs_value *out);
/* Integers and decimals. */
const char *tfs_spelled_number(struct tfs_type type, struct tfs_slice text, union tfs_value *out);
const char *tfs_spelled_real(struct tfs_type type, struct tfs_slice text, union tfs_value *out);
/* Dates and timestamps. */
const char *tfs_spelled_time(struct tfs_type type, struct tfs_slice text, enum tfs_date_order order,
                             union tfs_value *out);
/* The least of date, timestamp and timestamptz that it is written as, or 0 for none. */
enum tfs_type_kind tfs_spelled_time_kind(struct tfs_slice text, enum tfs_date_order order);

/* whole.fraction times 10^exponent */
struct tfs_numeral {
    bool negative;
    bool has_exponent;
    struct tfs_slice whole;
    struct tfs_slice fraction;
    int64_t exponent;
};

/* False unless all of the text is one, with a point for its decimals. */
bool tfs_numeral_read(struct tfs_slice text, struct tfs_numeral *numeral);

enum {
    TFS_GROUP_DIGITS = 3,
    TFS_RESPELLED_BYTES = 128
};

struct tfs_plain_number {
    const char *cause;     /* of a refusal */
    bool had_comma;        /* for its decimals */
    char group_mark;       /* its first byte, or 0 */
    bool may_be_thousands; /* 1.500 or 1,500, where either mark may be the decimal one */
    char text[TFS_RESPELLED_BYTES];
};

/* Leaves `text` with a decimal point, an ASCII minus and no grouping; if that changes it, it lies
 * in `plain`. False if its marks are ambiguous or misplaced. True does not make it a number. */
bool tfs_number_respell(struct tfs_slice *text, enum tfs_decimal_mark mark,
                        struct tfs_plain_number *plain);

/* What is left of the text. */
struct tfs_letters {
    const char *at;
    const char *end;
};

/* Moves past the next character if it is `wanted`. */
static inline bool tfs_letters_take(struct tfs_letters *letters, char wanted)
{
    bool found = letters->at < letters->end && *letters->at == wanted;
    letters->at += found;
    return found;
}

/* Moves past the digits that come next, if any, and returns them. */
static inline struct tfs_slice tfs_letters_digits(struct tfs_letters *letters)
{
    const char *start = letters->at;
    while (letters->at < letters->end && *letters->at >= '0' && *letters->at <= '9')
        letters->at++;
    return (struct tfs_slice){start, (size_t)(letters->at - start)};
}

/* The number that digits spell, or `cap` if that is less. */
static inline int64_t tfs_digits_value(struct tfs_slice digits, int64_t cap)
{
    int64_t value = 0;
    for (size_t i = 0; i < digits.size && value < cap; i++)
        value = value * 10 + (digits.data[i] - '0');
    return TFS_MIN(value, cap);
}
