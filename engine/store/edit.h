/* Works out the net effect of a batch's lines on one key: the rules of insert, upsert, update,
 * increment and delete, for small and bulk batches alike. For one thread at a time. */
#pragma once

#include "engine/store/probe.h"

struct tfs_edit_rules {
    bool replace; /* the layout counts as empty */
    bool ignore;  /* a line whose key is a duplicate, or is missing, is skipped and not refused */
    /* For a wide table. */
    bool only_puts;
    uint64_t time_us; /* at which TTLs are judged */
};

/* All zero is a closed one. */
struct tfs_edit {
    struct tfs_location before;
    uint64_t skipped; /* lines, since it was opened */
    /* Private. */
    struct tfs_probe probe;
    const struct tfs_schema *schema;
    struct tfs_edit_rules rules;
    struct tfs_slice key;
    bool live;
    bool fresh; /* `cells` is a whole row that this batch made, not a change to the one before */
    struct tfs_buffer cells, defaults, sums, scratch;
};

/* Close it even if this fails. */
int tfs_edit_open(const struct tfs_layout *layout, struct tfs_edit_rules rules,
                  struct tfs_edit *edit, struct tfs_error *error);
void tfs_edit_close(struct tfs_edit *edit);

/* The key must last until tfs_edit_end. */
int tfs_edit_begin(struct tfs_edit *edit, struct tfs_slice key, struct tfs_error *error);

/* Applies one line, whose cells include its key. See tfs_is_refusal. */
int tfs_edit_apply(struct tfs_edit *edit, enum tfs_operation operation, struct tfs_slice cells,
                   struct tfs_error *error);

/* `kind` is 0 if nothing changed. The cells last until the next begin. */
int tfs_edit_end(struct tfs_edit *edit, enum tfs_change_kind *kind, struct tfs_slice *cells,
                 struct tfs_error *error);

/* True for a verdict on a batch, which every replica reaches; false for a fault of this one. */
static inline bool tfs_is_refusal(int code)
{
    return code == EEXIST || code == ENOKEY || code == EINVAL || code == ECANCELED ||
           code == TFS_SPLIT;
}
