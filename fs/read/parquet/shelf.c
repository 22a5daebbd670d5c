#include "fs/read/parquet/shelf.h"

#include "base/hash.h"

#include <stdlib.h>
#include <utlist.h>

#define MAX_SHELF_BYTES ((uint64_t)4 << 30)
enum {
    MAX_CHUNKS = 16384, /* each takes about 500 bytes of memory */
    FREE_SPACE_SHARE = 4
};

struct tfs_shelved {
    struct tfs_piece *piece;
    uint64_t table_id;
    int64_t used_us;
    struct tfs_shelved *prev, *next;
    UT_hash_handle hh;
};

void tfs_shelf_init(struct tfs_shelf *shelf, struct tfs_runtime *runtime)
{
    *shelf = (struct tfs_shelf){0};
    tfs_scratch_init(&shelf->scratch, runtime);
    tfs_monitor_init(&shelf->lock, runtime->env);
}

static struct tfs_shelved *in_slot(struct tfs_shelf *shelf, uint64_t slot)
{
    struct tfs_shelved *entry = NULL;
    HASH_FIND_BYHASHVALUE(hh, shelf->by_slot, &slot, sizeof slot, (unsigned)slot, entry);
    return entry;
}

static void drop(struct tfs_shelf *shelf, struct tfs_shelved *entry)
{
    if (entry == NULL || shelf->by_slot == NULL)
        return;
    HASH_DELETE(hh, shelf->by_slot, entry);
    DL_DELETE(shelf->by_age, entry);
    shelf->bytes -= entry->piece->chunk.stored_bytes;
    tfs_piece_release(entry->piece);
    free(entry);
}

struct tfs_piece *tfs_shelf_find(struct tfs_shelf *shelf, struct tfs_piece_id id)
{
    struct tfs_piece *piece = NULL;
    tfs_lock(&shelf->lock);
    struct tfs_shelved *entry = in_slot(shelf, id.slot);
    if (entry != NULL && entry->piece->id.state == id.state && !entry->piece->failed) {
        piece = tfs_piece_retain(entry->piece);
        entry->used_us = tfs_monotonic_us(shelf->scratch.runtime);
        DL_DELETE(shelf->by_age, entry);
        DL_APPEND(shelf->by_age, entry);
    }
    tfs_unlock(&shelf->lock);
    return piece;
}

void tfs_shelf_add(struct tfs_shelf *shelf, uint64_t table_id, struct tfs_piece *piece)
{
    struct tfs_runtime *runtime = shelf->scratch.runtime;
    struct tfs_space space = {0};
    runtime->env->space(runtime->env, runtime->scratch_directory, &space);
    struct tfs_shelved *entry = calloc(1, sizeof *entry);
    if (entry == NULL)
        return;
    *entry = (struct tfs_shelved){piece, table_id, .used_us = tfs_monotonic_us(runtime)};
    tfs_lock(&shelf->lock);
    uint64_t limit = TFS_MIN(MAX_SHELF_BYTES, (space.free_bytes + shelf->bytes) / FREE_SPACE_SHARE);
    drop(shelf, in_slot(shelf, piece->id.slot));
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, shelf->by_slot, &piece->id.slot, sizeof piece->id.slot,
                                (unsigned)piece->id.slot, entry);
    if (TFS_HASH_ADDED(entry->hh)) {
        DL_APPEND(shelf->by_age, entry);
        shelf->bytes += tfs_piece_retain(piece)->chunk.stored_bytes;
    } else {
        free(entry);
    }
    while (shelf->bytes > limit || HASH_COUNT(shelf->by_slot) > MAX_CHUNKS)
        drop(shelf, shelf->by_age);
    tfs_unlock(&shelf->lock);
}

void tfs_shelf_claim(struct tfs_shelf *shelf, struct tfs_shelf_claim *claim)
{
    tfs_lock(&shelf->lock);
    for (;;) {
        struct tfs_shelf_claim *rival;
        LL_SEARCH_SCALAR(shelf->claims, rival, group, claim->group);
        if (rival == NULL)
            break;
        tfs_wait(&shelf->lock);
    }
    LL_PREPEND(shelf->claims, claim);
    tfs_unlock(&shelf->lock);
}

void tfs_shelf_unclaim(struct tfs_shelf *shelf, struct tfs_shelf_claim *claim)
{
    tfs_lock(&shelf->lock);
    LL_DELETE(shelf->claims, claim);
    tfs_wake_all(&shelf->lock);
    tfs_unlock(&shelf->lock);
}

bool tfs_shelf_clear(struct tfs_shelf *shelf, uint64_t table_id, int64_t before_us)
{
    tfs_lock(&shelf->lock);
    for (struct tfs_shelved *entry = shelf->by_age, *next; entry != NULL; entry = next) {
        next = entry->next;
        if (entry->table_id == table_id || entry->used_us < before_us)
            drop(shelf, entry);
    }
    bool left = shelf->by_age != NULL;
    tfs_unlock(&shelf->lock);
    return left;
}
