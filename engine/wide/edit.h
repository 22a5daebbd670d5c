/* Translates a wide batch's lines into upserts and deletes of whole keys, one for each key, which
 * engine/store/edit.h then applies as it does a typed table's.
 *
 * A put reads nothing: the versions that it pushes out stay stored, and the ranker hides them. They
 * could come back only if a newer version went, so whatever removes one deletes them too.
 *
 * The client has given each line one of these forms:
 *
 *   upsert              a put
 *   update, increment   timestamp INT64_MAX; `until` is the earliest that the new version may have
 *   delete              with `until` NULL, of the version at `timestamp`; otherwise that is
 *                       INT64_MAX. Of a row, `value` may list the u32 ids of the families.
 *
 * So a line sorts ahead of all that it affects, and the order in its stamp settles the rest. */
#pragma once

#include "engine/bulk/lines.h"
#include "engine/store/edit.h"

struct tfs_wide_edit;

struct tfs_line_sink {
    int (*take)(void *context, const struct tfs_line *line, struct tfs_error *error);
    void *context;
};

/* `range` has all the keys that the lines affect, and must last. */
int tfs_wide_edit_create(const struct tfs_layout *layout, struct tfs_edit_rules rules,
                         struct tfs_key_range range, struct tfs_line_sink sink,
                         struct tfs_wide_edit **out, struct tfs_error *error);
void tfs_wide_edit_destroy(struct tfs_wide_edit *edit);

/* Lines come by key, and then in the order that they were written. A refusal is of this line. */
int tfs_wide_edit_add(struct tfs_wide_edit *edit, const struct tfs_line *line,
                      struct tfs_error *error);
int tfs_wide_edit_finish(struct tfs_wide_edit *edit, struct tfs_error *error);

/* True if the outcome may have depended on the rules' time. */
bool tfs_wide_edit_timed(const struct tfs_wide_edit *edit);
