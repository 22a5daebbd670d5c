#include "base/arena.h"

#include <stdlib.h>

enum {
    FIRST_CHUNK_BYTES =
        896, /* with its header and slack, malloc's per-thread cache has this size */
    ALIGNMENT = 16
};
#define MAX_CHUNK_BYTES (256 * TFS_KIB)

struct tfs_arena_chunk {
    struct tfs_arena_chunk *next;
    size_t size;
    _Alignas(ALIGNMENT) char data[];
};

static char *allocate_in_new_chunk(struct tfs_arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    size_t usual = TFS_MIN(TFS_MAX(arena->bytes, (size_t)FIRST_CHUNK_BYTES), MAX_CHUNK_BYTES);
    size_t chunk_size = TFS_MAX(size, usual);
    struct tfs_arena_chunk *chunk = malloc(sizeof *chunk + chunk_size + TFS_SLACK_BYTES);
    if (chunk == NULL)
        return NULL;
    chunk->size = chunk_size;
    arena->bytes += chunk_size;

    /* A large allocation must not waste what is left of the current chunk. */
    if (arena->chunks != NULL && chunk_size - size < (size_t)(arena->end - arena->next)) {
        chunk->next = arena->chunks->next;
        arena->chunks->next = chunk;
        return chunk->data;
    }
    chunk->next = arena->chunks;
    arena->chunks = chunk;
    arena->next = chunk->data + size;
    arena->end = chunk->data + chunk_size;
    return chunk->data;
}

char *tfs_arena_bytes(struct tfs_arena *arena, size_t size)
{
    if (arena->next == NULL || size > (size_t)(arena->end - arena->next))
        return allocate_in_new_chunk(arena, size);
    arena->next += size;
    return arena->next - size;
}

void *tfs_arena_array(struct tfs_arena *arena, size_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        return NULL;
    if (arena->next != NULL) {
        size_t padding = -(uintptr_t)arena->next % ALIGNMENT;
        if (padding > (size_t)(arena->end - arena->next))
            arena->end = arena->next = arena->next + padding; /* into the slack, so it is full */
        else
            arena->next += padding;
    }
    char *items = tfs_arena_bytes(arena, size);
    return items == NULL ? NULL : memset(items, 0, size);
}

bool tfs_arena_keep(struct tfs_arena *arena, struct tfs_slice *slice)
{
    char *copy = tfs_arena_bytes(arena, slice->size);
    if (copy == NULL)
        return false;
    if (slice->size > 0)
        memcpy(copy, slice->data, slice->size);
    slice->data = copy;
    return true;
}

char *tfs_arena_string(struct tfs_arena *arena, struct tfs_slice text)
{
    char *copy = tfs_arena_bytes(arena, text.size + 1);
    if (copy == NULL)
        return NULL;
    if (text.size > 0)
        memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

void tfs_arena_reset(struct tfs_arena *arena)
{
    struct tfs_arena_chunk *kept = arena->chunks;
    if (kept == NULL || kept->size > MAX_CHUNK_BYTES) {
        tfs_arena_destroy(arena);
        return;
    }
    arena->chunks = kept->next;
    tfs_arena_destroy(arena);
    kept->next = NULL;
    *arena = (struct tfs_arena){kept, kept->data, kept->data + kept->size, kept->size};
}

void tfs_arena_destroy(struct tfs_arena *arena)
{
    /* The arena itself may live in one of its chunks. */
    struct tfs_arena_chunk *chunk = arena->chunks;
    *arena = (struct tfs_arena){0};
    while (chunk != NULL) {
        struct tfs_arena_chunk *next = chunk->next;
        free(chunk);
        chunk = next;
    }
}
