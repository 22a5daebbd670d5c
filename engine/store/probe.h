/* Looks up single keys in the newest state of a layout. For one thread at a time. */
#pragma once

#include "engine/rowset/index.h"
#include "engine/store/layout.h"

/* Where a live row is. All zero if there is none. */
struct tfs_location {
    struct tfs_memstore *memrowset; /* with `revision`; or else `rowset` and `row` */
    const struct tfs_revision *revision;
    const struct tfs_rowset *rowset;
    uint32_t row;
};

static inline bool tfs_location_live(const struct tfs_location *location)
{
    return location->memrowset != NULL || location->rowset != NULL;
}

enum {
    TFS_PROBE_INDEXES = 16
};

/* Set the first two members and zero the rest. */
struct tfs_probe {
    const struct tfs_layout *layout;
    const struct tfs_rowset *ignored;            /* may be NULL */
    struct tfs_index indexes[TFS_PROBE_INDEXES]; /* kept open, as keys often come in order */
};

void tfs_probe_close(struct tfs_probe *probe);

int tfs_probe_find(struct tfs_probe *probe, struct tfs_slice key, struct tfs_location *location,
                   struct tfs_error *error);

/* The value of a number column in a row that the probe found. */
int tfs_probe_number(struct tfs_probe *probe, const struct tfs_location *location,
                     const struct tfs_column *column, struct tfs_datum *datum,
                     struct tfs_error *error);
