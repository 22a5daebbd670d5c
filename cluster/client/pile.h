/* Lines on their way to a batch's shares. They stay in memory while they are few. Past that, they
 * go through the sorter and are staged. Private to this folder. */
#pragma once

#include "cluster/client/shares.h"

/* Set the first two members and zero the rest. It must not be moved. */
struct tfs_pile {
    struct tfs_shares *shares;
    size_t first_group; /* of two piles with one key, the one with the lower groups comes first */
    uint64_t lines;
    /* every row so far; NULL if there is none, or once there is a sorter */
    struct tfs_batch *small;
    size_t small_bytes;
    struct tfs_sorter *sorter;
};

void tfs_pile_destroy(struct tfs_pile *pile);

/* Takes a piece that has rows, even on failure. */
int tfs_pile_add(struct tfs_pile *pile, struct tfs_batch *piece, struct tfs_error *error);
/* Copies rows to the end of `small`, which exists, however large that makes it. */
int tfs_pile_append(struct tfs_pile *pile, const struct tfs_batch *piece, struct tfs_error *error);

/* Stages all that is left, few or not. Nothing may be added afterwards. */
int tfs_pile_stage(struct tfs_pile *pile, struct tfs_error *error);
