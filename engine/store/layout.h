/* Everything that one store holds at one moment. A store knows only keys and columns.
 *
 * A layout is edited in private, sealed, and from then on immutable and shared by counting
 * references; only its memory stores go on growing. At any version, a key is live in at most one of
 * its rowsets and MemRowSets.
 *
 * In a wide table each rowset holds one family. So the families share the memory stores, and on
 * disk each is a store of its own, which is read and compacted without the others. */
#pragma once

#include "column/family_choice.h"
#include "engine/memory/memstore.h"
#include "engine/rowset/rowset.h"

/* Memory stores come in this order, oldest first. The frozen ones are being flushed, or NULL. */
enum {
    TFS_FROZEN,
    TFS_ACTIVE,
    TFS_GENERATIONS
};

struct tfs_layout {
    struct tfs_runtime *runtime;
    const struct tfs_schema *schema;
    struct tfs_memstore *rows[TFS_GENERATIONS];   /* MemRowSets */
    struct tfs_memstore *deltas[TFS_GENERATIONS]; /* DeltaMems */
    tfs_rowsets rowsets;                          /* by min key, once sealed */
    /* Its keys. After a split its rowsets may have others too, which nothing reads. */
    struct tfs_key_range range;
    struct tfs_buffer range_keys;
    /* Set by sealing. */
    uint64_t stored_bytes;
    size_t overlap;             /* the most rowsets of a family, not retired, over any one key */
    struct tfs_slice *tree_max; /* the interval tree: see layout.c */
    tfs_references references;
};

/* An empty one, with no memory stores. */
int tfs_layout_create(struct tfs_runtime *runtime, const struct tfs_schema *schema,
                      struct tfs_layout **out, struct tfs_error *error);
/* One to edit. */
int tfs_layout_copy(const struct tfs_layout *layout, struct tfs_layout **out,
                    struct tfs_error *error);
struct tfs_layout *tfs_layout_retain(struct tfs_layout *layout);
/* Accepts NULL. */
void tfs_layout_release(struct tfs_layout *layout);

/* A reference to the schema for a reader that knows the one of that version, or with 0 the newest.
 * EREMOTE if the layout has not come that far. */
int tfs_layout_schema_for(const struct tfs_layout *layout, uint32_t schema_version,
                          const struct tfs_schema **out, struct tfs_error *error);

/* Gives a range, which is copied, to one that has none. The rowsets stay as they are. */
int tfs_layout_bound(struct tfs_layout *layout, struct tfs_key_range range,
                     struct tfs_error *error);

/* Freezes the active memory stores, if there are any, and makes new ones. */
int tfs_layout_rotate(struct tfs_layout *layout, struct tfs_error *error);
void tfs_layout_drop_frozen(struct tfs_layout *layout);

/* Adds each rowset. One that has the id of a present rowset takes its place and its retirement, so
 * it must still be private. */
int tfs_layout_put(struct tfs_layout *layout, const tfs_rowsets *rowsets, struct tfs_error *error);
void tfs_layout_remove(struct tfs_layout *layout, uint64_t rowset_id);
/* Retires every rowset of these families that is not retired yet. */
int tfs_layout_retire(struct tfs_layout *layout, const struct tfs_family_choice *families,
                      uint64_t version, struct tfs_error *error);
int tfs_layout_seal(struct tfs_layout *layout, struct tfs_error *error);

/* True if the rowset is not retired, and is of the family at that position. A typed table has one,
 * at 0. */
bool tfs_layout_in_store(const struct tfs_layout *layout, const struct tfs_rowset *rowset,
                         size_t family);

/* NULL if there is none. */
struct tfs_rowset *tfs_layout_find(const struct tfs_layout *layout, uint64_t rowset_id);

/* True if one of the rowset's rows from `start` up to `end` has an unflushed change after a
 * version.
 */
bool tfs_layout_has_deltamem(const struct tfs_layout *layout, const struct tfs_rowset *rowset,
                             uint32_t start, uint32_t end, uint64_t changed_after);

/* The memory of one generation of stores. */
size_t tfs_layout_memory(const struct tfs_layout *layout, size_t generation);

/* Calls `visit`, in order, with the position of each rowset whose keys reach from `lower` to
 * `upper`, both included; an empty `upper` is no bound. It stops at a failure. */
int tfs_layout_overlapping(const struct tfs_layout *layout, struct tfs_slice lower,
                           struct tfs_slice upper,
                           int (*visit)(void *context, size_t position, struct tfs_error *error),
                           void *context, struct tfs_error *error);

/* Sorts rowsets into the fewest lanes in which no two overlap. All zero is an empty one. */
typedef TFS_LIST(struct tfs_slice) tfs_lanes;

/* Rowsets must come by min key. The caller frees the lanes' `items`. */
int tfs_lanes_place(tfs_lanes *lanes, const struct tfs_rowset *rowset, size_t *lane,
                    struct tfs_error *error);
