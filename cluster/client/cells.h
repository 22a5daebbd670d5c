/* What the client does to the lines of a wide table. Private to this folder. */
#pragma once

#include "cluster/client/write.h"
#include "engine/bulk/sorter.h"

/* Checks each line, and gives it the form that engine/wide/edit.h describes. `now_us` is for the
 * lines with no timestamp. */
int tfs_piece_prepare_cells(const struct tfs_schema *schema,
                            const struct tfs_write_options *options, uint64_t now_us,
                            struct tfs_batch *piece, struct tfs_error *error);

/* Stamps the lines of a batch's next piece. `others` counts its lines so far that are not plain
 * puts, so in a load every stamp is the same. */
void tfs_piece_stamp(const struct tfs_schema *schema, uint64_t *others, struct tfs_batch *piece);

/* Gives `stage` each family's part of a group, with a number of its own and the family's schema. */
int tfs_group_by_family(const struct tfs_schema *schema, const struct tfs_sorted_group *group,
                        int (*stage)(void *context, const struct tfs_schema *schema,
                                     const struct tfs_sorted_group *part, struct tfs_error *error),
                        void *context, struct tfs_error *error);
