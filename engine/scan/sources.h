/* The sources that a scan is made of. Each must be sought before it is read. */
#pragma once

#include "column/family_choice.h"
#include "engine/store/layout.h"

/* What they share. It must outlive them. */
struct tfs_read {
    const struct tfs_layout *layout;
    uint64_t version;
    /* If `changed_until` is not 0, rows with no change in this window of versions may be left out.
     * Which are left out does not depend on `version`. */
    uint64_t changed_after, changed_until;
    struct tfs_slice upper;
    struct tfs_projection projection;
    bool with_keys;
    struct tfs_family_choice families;
    struct tfs_filter filter; /* sorted by column */
    uint64_t filter_mask;     /* of tfs_column_bit */
    /* The projection's columns. With a filter, its columns and the key's follow them. */
    struct tfs_projection wide;
};

/* `wide` as a batch of the projection's columns alone. It shares the vectors, and lies in `room`.
 */
static inline const struct tfs_batch *
tfs_read_project(const struct tfs_read *read, const struct tfs_batch *wide, struct tfs_batch *room)
{
    *room = *wide;
    room->vector_count = read->projection.count;
    return room;
}

static inline bool tfs_read_in_window(const struct tfs_read *read, uint64_t version)
{
    return read->changed_after < version && version <= read->changed_until;
}

static inline bool tfs_read_revised(const struct tfs_read *read, const struct tfs_revision *newest)
{
    const struct tfs_revision *last = tfs_revision_at(newest, read->changed_until);
    return last != NULL && last->version > read->changed_after;
}

/* Rowsets, in key order, that do not overlap. The array must outlive it. */
int tfs_rowset_source_create(const struct tfs_read *read, const struct tfs_rowset *const *rowsets,
                             size_t count, struct tfs_source **out, struct tfs_error *error);

int tfs_memory_source_create(const struct tfs_read *read, struct tfs_memstore *rows,
                             struct tfs_source **out, struct tfs_error *error);

/* The one row with this key, if there is one. The key must outlive it. */
int tfs_point_source_create(const struct tfs_read *read, struct tfs_slice key,
                            struct tfs_source **out, struct tfs_error *error);

/* The next two take their inputs, even on failure. The inputs have keys. */

/* Interleaves sources that have these columns. Rows with equal keys come in any order. */
int tfs_merge_source_create(const struct tfs_column *columns, size_t column_count,
                            struct tfs_source **inputs, size_t count, struct tfs_source **out,
                            struct tfs_error *error);

/* The upserts and deletes that turn the rows of `before` into those of `after`. */
int tfs_diff_source_create(const struct tfs_read *read, struct tfs_source *before,
                           struct tfs_source *after, struct tfs_source **out,
                           struct tfs_error *error);

/* A source, and how far its last batch has been used. */
struct tfs_feed {
    struct tfs_source *source;
    const struct tfs_batch *batch; /* NULL before the first, and at the end */
    size_t row;
    bool ended;
};

static inline int tfs_feed_seek(struct tfs_feed *feed, struct tfs_slice key,
                                struct tfs_error *error)
{
    *feed = (struct tfs_feed){.source = feed->source};
    return feed->source->seek(feed->source, key, error);
}

/* True if the batch is used up. A refill then ends the life of its bytes. */
static inline bool tfs_feed_spent(const struct tfs_feed *feed)
{
    return feed->batch == NULL ? !feed->ended : feed->row == feed->batch->rows;
}

static inline int tfs_feed_refill(struct tfs_feed *feed, struct tfs_error *error)
{
    if (!tfs_feed_spent(feed))
        return 0;
    feed->row = 0;
    TFS_TRY(feed->source->next(feed->source, &feed->batch, error));
    feed->ended = feed->batch == NULL;
    return 0;
}

static inline struct tfs_slice tfs_feed_key(const struct tfs_feed *feed)
{
    return feed->batch->keys[feed->row];
}
