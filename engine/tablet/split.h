/* A split. The tablet keeps its id, its log, its ledger, its list of commits and the lower keys.
 * Its heir is a new tablet with the rest, on the same blocks. */
#pragma once

#include "engine/tablet/tablet.h"

struct tfs_split {
    uint64_t heir_id;     /* 0 if there has been none */
    struct tfs_slice key; /* the heir's lowest */
    uint64_t revision;    /* of a catalog that had given every voter its replica of the parent */
    size_t voter_count;   /* the heir's first, of which the first should lead */
    uint64_t voters[TFS_MAX_VOTERS];
};

/*     heir_id  key:slice  revision  count  voter...
 */
void tfs_split_encode(struct tfs_buffer *out, const struct tfs_split *split);
/* Its key points into the cursor's bytes. */
struct tfs_split tfs_split_decode(struct tfs_cursor *cursor);

/* Appends the tablet's epoch and then its last split, whose heir is 0 if there is none. */
void tfs_tablet_put_last_split(struct tfs_tablet *tablet, struct tfs_buffer *out);

/* Flushes, and appends the key at which to split, or nothing if it has too few. It also reads all
 * that applying the split would, so that damage is found before there is an entry. */
int tfs_tablet_find_median(struct tfs_tablet *tablet, struct tfs_buffer *key,
                           struct tfs_error *error);

/* The two halves of applying an entry, in place of tfs_tablet_apply and with its failures. Nothing
 * may be prepared, and what is staged stays with the parent. The first durably makes a tablet that
 * was just created the heir, as of `index` and `stamp` in its own log. It is left out if this
 * server has the heir, or is not to. */
int tfs_tablet_bear(struct tfs_tablet *tablet, const struct tfs_split *split, uint64_t index,
                    struct tfs_slice stamp, struct tfs_tablet *heir, struct tfs_error *error);
int tfs_tablet_narrow(struct tfs_tablet *tablet, const struct tfs_split *split, uint64_t index,
                      struct tfs_slice stamp, struct tfs_error *error);
