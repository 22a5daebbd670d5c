/* What every unit test needs. */
#pragma once

#include "base/error.h"
#include "base/runtime.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* Fails the test with the message in `error`, which must be in scope, unless `call` returns 0. */
#define OK(call)                                      \
    do {                                              \
        if ((call) != 0) {                            \
            fail_msg("%s: %s", #call, error.message); \
            abort();                                  \
        }                                             \
    } while (0)

/* Fails the test unless `call` returns `code` with a message that contains `words`. */
#define REFUSED(call, code, words) \
    unit_expect_refusal((call), &error, code, words, __FILE__, __LINE__)

void unit_expect_refusal(int result, const struct tfs_error *error, int code, const char *words,
                         const char *file, int line);

/* SplitMix64: the same seed gives the same numbers everywhere. */
uint64_t unit_random(uint64_t *seed);
/* From 0 to `bound` - 1. */
uint64_t unit_below(uint64_t *seed, uint64_t bound);

/* The number in an environment variable, or `otherwise` if it is not set. */
uint64_t unit_setting(const char *name, uint64_t otherwise);

/* A runtime on the real machine, with an empty directory in $TMPDIR or /tmp. */
struct unit_world {
    struct tfs_env env;
    struct tfs_runtime *runtime;
    char directory[96];
};

struct unit_world *unit_world_create(size_t memory_bytes, size_t threads);
/* Removes the directory. */
void unit_world_destroy(struct unit_world *world);
