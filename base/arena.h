/* Many allocations with one lifetime. For one thread at a time. */
#pragma once

#include "base/slice.h"

/* All zero is an empty arena. */
struct tfs_arena {
    struct tfs_arena_chunk *chunks;
    char *next;
    char *end;
    size_t bytes; /* taken from malloc */
};

/* Unaligned and uninitialised, with TFS_SLACK_BYTES readable after it. NULL when out of memory. */
char *tfs_arena_bytes(struct tfs_arena *arena, size_t size);

/* `count` zeroed items, aligned to 16 bytes. NULL when out of memory, but not for a count of 0. */
void *tfs_arena_array(struct tfs_arena *arena, size_t count, size_t item_size);
#define TFS_ARENA_NEW(arena, type, count) ((type *)tfs_arena_array(arena, count, sizeof(type)))

/* Points `slice` at a copy of its bytes. False when out of memory. */
bool tfs_arena_keep(struct tfs_arena *arena, struct tfs_slice *slice);

/* A copy that ends in NUL, or NULL when out of memory. */
char *tfs_arena_string(struct tfs_arena *arena, struct tfs_slice text);

/* Forgets every allocation, and keeps some of the memory for the next ones. */
void tfs_arena_reset(struct tfs_arena *arena);

/* Frees everything, and leaves an empty arena. */
void tfs_arena_destroy(struct tfs_arena *arena);
