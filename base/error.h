/* Errors are an errno code, which is also the return value, and a message that the caller owns. */
#pragma once

#include <errno.h>

enum {
    TFS_MESSAGE_BYTES = 768
};

struct tfs_error {
    int code;
    char message[TFS_MESSAGE_BYTES];
};

void tfs_error_set(struct tfs_error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));
void tfs_error_prefix(struct tfs_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));

/* Adds a way out to a recorded failure, which then ends " (hint: ONE; ANOTHER)". */
void tfs_error_hint(struct tfs_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));
/* Where its hints begin, or the end of its message. */
const char *tfs_error_hints(const struct tfs_error *error);

/* Lets compilers and analysers see that a failure never returns zero. */
static inline int tfs_error_code(const struct tfs_error *error)
{
    return error->code != 0 ? error->code : EIO;
}

/* Records a failure, and evaluates to its code. */
#define tfs_fail(error, code, ...) (tfs_error_set(error, code, __VA_ARGS__), tfs_error_code(error))

/* Puts "CONTEXT: " before the message of a recorded failure, and evaluates to its code. */
#define tfs_context(error, ...) (tfs_error_prefix(error, __VA_ARGS__), tfs_error_code(error))

#define tfs_no_memory(error) tfs_fail(error, ENOMEM, "out of memory")

/* Passes a failure up. */
#define TFS_TRY(call)             \
    do {                          \
        int tried_code_ = (call); \
        if (tried_code_ != 0)     \
            return tried_code_;   \
    } while (0)
