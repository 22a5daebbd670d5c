/* Gives a tablet's state to another replica, and takes another's. The state is the manifest, and
 * the blocks that it names. */
#include "engine/cfile/cfile.h"
#include "engine/tablet/manifest.h"

#define SWAP(a, b)                 \
    do {                           \
        __typeof__(a) kept_ = (a); \
        (a) = (b);                 \
        (b) = kept_;               \
    } while (0)

/* With `saving`. */
static int give(struct tfs_tablet *tablet, struct tfs_buffer *stamp, struct tfs_buffer *manifest,
                tfs_block_list *blocks, struct tfs_error *error)
{
    struct tfs_path path;
    tfs_lock(&tablet->lock);
    int code = tablet->erased ? ENOENT : tablet->broken ? EIO : 0;
    tfs_unlock(&tablet->lock);
    if (code != 0)
        return tfs_fail(error, code, "the tablet has failed, or been dropped");
    TFS_TRY(tfs_tablet_manifest_path(tablet, &path, error));
    TFS_TRY(tfs_file_load(tablet->site.runtime->env, path.text, manifest, error));
    TFS_TRY(TFS_RESERVE(blocks, tablet->named.count + 1, error));
    for (size_t i = 0; i < tablet->named.count; i++)
        blocks->items[blocks->count++] = tfs_block_retain(tablet->named.items[i]);
    tfs_tablet_saved_stamp(tablet, stamp);
    return tfs_buffer_check(stamp, error);
}

int tfs_tablet_give(struct tfs_tablet *tablet, struct tfs_buffer *stamp,
                    struct tfs_buffer *manifest, tfs_block_list *blocks, struct tfs_error *error)
{
    tfs_lock(&tablet->saving);
    int code = give(tablet, stamp, manifest, blocks, error);
    tfs_unlock(&tablet->saving);
    return code;
}

static int verify_rowset(const struct tfs_rowset *rowset, struct tfs_error *error)
{
    for (size_t kind = 0; kind < TFS_PART_KINDS; kind++) {
        for (size_t i = 0; i < rowset->parts[kind].count; i++)
            TFS_TRY(tfs_cfile_verify(rowset->parts[kind].items[i].block, error));
    }
    return 0;
}

/* Damage on the giver's disk must not spread. */
static int verify(const struct tfs_tablet *copy, struct tfs_error *error)
{
    for (size_t store = 0; store < TFS_STORES; store++) {
        const tfs_rowsets *rowsets = &copy->stores[store]->rowsets;
        for (size_t i = 0; i < rowsets->count; i++)
            TFS_TRY(verify_rowset(rowsets->items[i], error));
    }
    for (size_t i = 0; i < copy->stagings.count; i++) {
        const struct tfs_staging *staging = copy->stagings.items[i];
        for (size_t j = 0; j < staging->arrivals.count; j++) {
            const struct tfs_arrival *arrival = &staging->arrivals.items[j];
            if (memchr(arrival->written.data, 0, arrival->written.size) == NULL)
                TFS_TRY(verify_rowset(arrival->group.rowset, error));
        }
    }
    return 0;
}

/* EIO would end this replica, and the fault is in what it was given. */
static int blame_giver(int code, struct tfs_error *error)
{
    return code == EIO ? error->code = EBADMSG : code;
}

static int make_copy(const struct tfs_tablet *tablet, struct tfs_slice file,
                     struct tfs_block_source source, struct tfs_tablet *copy,
                     struct tfs_error *error)
{
    struct tfs_manifest manifest;
    int64_t now_us = tfs_monotonic_us(tablet->site.runtime);
    int code = blame_giver(tfs_manifest_decode(file, now_us, &manifest, error), error);
    if (code == 0)
        code = tfs_tablet_adopt(copy, &manifest, source, error);
    tfs_manifest_destroy(&manifest);
    /* It keeps its own origin: a replica that joined is never a founder. */
    copy->origin = tablet->origin;
    return code != 0 ? code : blame_giver(verify(copy, error), error);
}

/* With the turn and `saving`. The copy is left with the old state. */
static void swap_states(struct tfs_tablet *tablet, struct tfs_tablet *copy)
{
    SWAP(tablet->flushed, copy->flushed);
    SWAP(tablet->carried, copy->carried);
    SWAP(tablet->flushed_stagings, copy->flushed_stagings);
    SWAP(tablet->frozen_stagings, copy->frozen_stagings);
    SWAP(tablet->named, copy->named);
    tablet->bulk_unflushed = false;
    tablet->site.next_rowset_id = copy->site.next_rowset_id;

    tfs_lock(&tablet->applying);
    tfs_lock(&tablet->lock);
    if (tablet->epoch != copy->epoch)
        tfs_moments_keep_layout(tablet);
    for (size_t store = 0; store < TFS_STORES; store++)
        SWAP(tablet->stores[store], copy->stores[store]);
    SWAP(tablet->applied, copy->applied);
    SWAP(tablet->saved, copy->saved);
    SWAP(tablet->ledger, copy->ledger);
    SWAP(tablet->stagings, copy->stagings);
    SWAP(tablet->resolved, copy->resolved);
    tfs_history_replace(&tablet->history, &copy->history);
    tablet->epoch = copy->epoch;
    tablet->split = copy->split;
    tablet->manifest_stale = false;
    tablet->layout_count++;
    tfs_wake_all(&tablet->lock);
    tfs_unlock(&tablet->lock);
    tfs_unlock(&tablet->applying);
}

static int become(struct tfs_tablet *tablet, struct tfs_tablet *copy, struct tfs_error *error)
{
    TFS_TRY(tfs_tablet_take_turn(tablet, true, error));
    copy->site.next_rowset_id =
        TFS_MAX((uint64_t)copy->site.next_rowset_id, (uint64_t)tablet->site.next_rowset_id);
    tfs_lock(&tablet->saving);
    int code = tfs_tablet_save(copy, error);
    if (code == 0) {
        swap_states(tablet, copy);
    } else if (code == EIO) {
        /* Either manifest may be the one on disk, so the blocks of both must stay. */
        tfs_tablet_break(tablet);
        SWAP(tablet->stranded, copy->named);
    }
    tfs_unlock(&tablet->saving);
    tfs_tablet_end_turn(tablet);
    return code;
}

int tfs_tablet_install(struct tfs_tablet *tablet, struct tfs_slice manifest,
                       struct tfs_block_source source, struct tfs_error *error)
{
    struct tfs_tablet_home home = {tablet->site.runtime, tablet->site.blocks, tablet->directory};
    struct tfs_tablet *copy = NULL;
    TFS_TRY(tfs_tablet_create(&home, tablet->site.tablet_id, &copy, error));
    int code = make_copy(tablet, manifest, source, copy, error);
    if (code == 0)
        code = tfs_blocks_sync(home.blocks, error);
    if (code == 0)
        code = become(tablet, copy, error);
    tfs_tablet_destroy(copy);
    return code;
}
