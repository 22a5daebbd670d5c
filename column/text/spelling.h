/* Reads every spelling of a type, plainly. Only tfs_value_parse calls these, with trimmed text that
 * is not empty. Each returns NULL for a value, and otherwise why there is none, which is "" if the
 * text is nothing like the type. */
#pragma once

#include "column/type.h"

#define TFS_OUT_OF_RANGE "it is out of range"

const char *tfs_spelled_boolean(struct tfs_type type, struct tfs_slice text, union tfs_value *out);
/* Integers and decimals. */
const char *tfs_spelled_number(struct tfs_type type, struct tfs_slice text, union tfs_value *out);
const char *tfs_spelled_real(struct tfs_type type, struct tfs_slice text, union tfs_value *out);
/* Dates and timestamps. */
const char *tfs_spelled_time(struct tfs_type type, struct tfs_slice text, union tfs_value *out);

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
