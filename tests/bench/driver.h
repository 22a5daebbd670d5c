/* What the programs that time operations share. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static inline void require(bool done, const char *what)
{
    if (!done) {
        perror(what);
        _exit(1);
    }
}

/* In seconds. */
static inline double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}
