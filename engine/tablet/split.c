#include "engine/tablet/split.h"

#include "engine/scan/scan.h"
#include "engine/store/divide.h"
#include "engine/tablet/state.h"

#include <string.h>

void tfs_split_encode(struct tfs_buffer *out, const struct tfs_split *split)
{
    tfs_buffer_put_varint(out, split->heir_id);
    tfs_buffer_put_slice(out, split->key);
    tfs_buffer_put_varint(out, split->revision);
    tfs_buffer_put_varint(out, split->voter_count);
    for (size_t i = 0; i < split->voter_count; i++)
        tfs_buffer_put_varint(out, split->voters[i]);
}

struct tfs_split tfs_split_decode(struct tfs_cursor *cursor)
{
    struct tfs_split split = {.heir_id = tfs_cursor_varint(cursor)};
    split.key = tfs_cursor_slice(cursor);
    split.revision = tfs_cursor_varint(cursor);
    size_t count = tfs_cursor_count(cursor);
    cursor->failed |=
        count > TFS_MAX_VOTERS || (split.heir_id != 0 && (count == 0 || split.key.size == 0));
    while (!cursor->failed && split.voter_count < count)
        split.voters[split.voter_count++] = tfs_cursor_varint(cursor);
    return split;
}

void tfs_tablet_put_last_split(struct tfs_tablet *tablet, struct tfs_buffer *out)
{
    tfs_lock(&tablet->lock);
    struct tfs_split split = tablet->split;
    split.key = tablet->stores[TFS_ROW_STORE]->range.upper;
    tfs_buffer_put_varint(out, tablet->epoch);
    tfs_split_encode(out, &split);
    tfs_unlock(&tablet->lock);
}

struct half {
    struct tfs_layout *layout;
    uint64_t rows;
};

/* With the turn. Release the layout even if this fails. */
static int make_half(struct tfs_tablet *tablet, struct tfs_key_range range, struct half *half,
                     struct tfs_error *error)
{
    struct tfs_layout *whole = tfs_tablet_layout(tablet);
    int code = tfs_layout_narrow(whole, range, &half->layout, error);
    tfs_layout_release(whole);
    return code != 0 ? code : tfs_scan_count(half->layout, TFS_LATEST - 1, &half->rows, error);
}

static int rehearse(struct tfs_tablet *tablet, struct tfs_key_range range, struct tfs_error *error)
{
    struct half half = {0};
    int code = make_half(tablet, range, &half, error);
    tfs_layout_release(half.layout);
    return code;
}

static int find_median(struct tfs_tablet *tablet, struct tfs_buffer *key, struct tfs_error *error)
{
    TFS_TRY(tfs_tablet_flush_in_turn(tablet, error));
    struct tfs_layout *layout = tfs_tablet_layout(tablet);
    int code = tfs_layout_median(layout, key, error);
    tfs_layout_release(layout);
    if (code != 0 || key->size == 0)
        return code;
    TFS_TRY(rehearse(tablet, (struct tfs_key_range){.upper = tfs_buffer_slice(key)}, error));
    return rehearse(tablet, (struct tfs_key_range){.lower = tfs_buffer_slice(key)}, error);
}

int tfs_tablet_find_median(struct tfs_tablet *tablet, struct tfs_buffer *key,
                           struct tfs_error *error)
{
    TFS_TRY(tfs_tablet_take_turn(tablet, true, error));
    int code = find_median(tablet, key, error);
    tfs_tablet_end_turn(tablet);
    return code;
}

static int set_stamp(struct tfs_checkpoint *checkpoint, uint64_t index, struct tfs_slice stamp,
                     struct tfs_error *error)
{
    checkpoint->index = index;
    checkpoint->stamp.size = 0;
    tfs_buffer_put(&checkpoint->stamp, stamp.data, stamp.size);
    return tfs_buffer_check(&checkpoint->stamp, error);
}

/* The heir has no use for the rest of the ledger: a batch is asked about where it was sent. */
static void inherit(struct tfs_tablet *tablet, struct tfs_tablet *heir)
{
    heir->epoch = 1;
    heir->site.next_rowset_id = tablet->site.next_rowset_id;
    tfs_lock(&tablet->lock);
    heir->ledger.clock = tablet->ledger.clock;
    heir->ledger.bound = tablet->ledger.bound;
    heir->history = tablet->history;
    tfs_unlock(&tablet->lock);
    heir->history.pins = NULL;
    heir->history.floor = heir->history.oldest;
}

static int bear(struct tfs_tablet *tablet, const struct tfs_split *split, struct half *half,
                struct tfs_tablet *heir, struct tfs_error *error)
{
    TFS_TRY(tfs_tablet_flush_in_turn(tablet, error));
    TFS_TRY(make_half(tablet, (struct tfs_key_range){.lower = split->key}, half, error));
    struct tfs_tablet_origin origin = tablet->origin;
    origin.schema = half->layout->schema;
    origin.late_founder = false;
    origin.voter_count = split->voter_count;
    memcpy(origin.voters, split->voters, sizeof origin.voters);
    TFS_TRY(tfs_tablet_make_stores(heir, &origin, error));
    tfs_layout_release(heir->stores[TFS_ROW_STORE]);
    heir->stores[TFS_ROW_STORE] = tfs_layout_retain(half->layout);
    inherit(tablet, heir);
    heir->applied.version = tablet->flushed.version;
    heir->applied.rows = half->rows;
    TFS_TRY(tfs_checkpoint_copy(&heir->flushed, &heir->applied, error));
    tfs_ledger_encode(&heir->flushed.ledger, &heir->ledger);
    TFS_TRY(tfs_buffer_check(&heir->flushed.ledger, error));
    return tfs_tablet_save(heir, error);
}

int tfs_tablet_bear(struct tfs_tablet *tablet, const struct tfs_split *split, uint64_t index,
                    struct tfs_slice stamp, struct tfs_tablet *heir, struct tfs_error *error)
{
    struct half half = {0};
    TFS_TRY(set_stamp(&heir->applied, index, stamp, error));
    TFS_TRY(tfs_tablet_take_turn(tablet, true, error));
    int code = bear(tablet, split, &half, heir, error);
    tfs_tablet_end_turn(tablet);
    tfs_layout_release(half.layout);
    return code;
}

/* It leaves the old layout in `half`. */
static int publish(struct tfs_tablet *tablet, const struct tfs_split *split, struct half *half,
                   uint64_t index, struct tfs_slice stamp, struct tfs_error *error)
{
    tfs_lock(&tablet->applying);
    tfs_lock(&tablet->lock);
    struct tfs_layout *whole = tablet->stores[TFS_ROW_STORE];
    tfs_moments_keep_layout(tablet);
    tablet->stores[TFS_ROW_STORE] = half->layout;
    half->layout = whole;
    tablet->layout_count++;
    tablet->epoch++;
    tablet->split_index = index;
    tablet->split = *split;
    tablet->split.key = (struct tfs_slice){0};
    tablet->applied.rows = half->rows;
    int code = set_stamp(&tablet->applied, index, stamp, error);
    tablet->broken |= code != 0;
    tablet->bulk_unflushed = tablet->manifest_stale = true;
    tfs_unlock(&tablet->lock);
    tfs_unlock(&tablet->applying);
    return code;
}

int tfs_tablet_narrow(struct tfs_tablet *tablet, const struct tfs_split *split, uint64_t index,
                      struct tfs_slice stamp, struct tfs_error *error)
{
    struct half half = {0};
    TFS_TRY(tfs_tablet_take_turn(tablet, true, error));
    int code = tfs_tablet_flush_in_turn(tablet, error);
    if (code == 0)
        code = make_half(tablet, (struct tfs_key_range){.upper = split->key}, &half, error);
    if (code == 0)
        code = publish(tablet, split, &half, index, stamp, error);
    /* The split has happened whether or not this works, and the flusher will try again. */
    struct tfs_error unsaved;
    if (code == 0)
        tfs_tablet_flush_in_turn(tablet, &unsaved);
    tfs_tablet_end_turn(tablet);
    tfs_layout_release(half.layout);
    return code;
}
