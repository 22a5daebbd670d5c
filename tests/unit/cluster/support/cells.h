/* What a small wide table should hold. A version that dies is removed at once, so it shares no
 * logic with the engine, which hides such versions and removes them later. */
#pragma once

#include "column/batch.h"

enum {
    CELL_ROWS = 6,
    CELL_FAMILIES = 3,
    CELL_QUALIFIERS = 3,
    CELL_MAX_VERSIONS = 64,
    CELL_ANY = -1
};

/* Each in the order that a table lists them. */
extern const struct tfs_slice cell_rows[CELL_ROWS];
extern const char *const cell_families[CELL_FAMILIES];
extern const struct tfs_slice cell_columns[CELL_FAMILIES][CELL_QUALIFIERS];

struct cell {
    size_t count;
    struct cell_version {
        int64_t timestamp, value;
    } versions[CELL_MAX_VERSIONS]; /* newest first */
};

struct cells {
    struct tfs_retention keep[CELL_FAMILIES]; /* all zero for a family that it does not have */
    struct cell at[CELL_ROWS][CELL_FAMILIES][CELL_QUALIFIERS];
};

struct cell_line {
    enum tfs_operation operation; /* an update is a check-and-put with no timestamp */
    int row, family, qualifier;   /* in a delete, the last two may be CELL_ANY */
    bool has_timestamp, has_until;
    int64_t timestamp; /* or `until` */
    int64_t value;
};

/* One line of a batch. Trim before the batch, and after it. */
void cells_apply(struct cells *cells, const struct cell_line *line, int64_t now_ms);
void cells_clear(struct cells *cells, int family);

struct cell_losses {
    uint64_t pushed_out, expired, saved;
};

/* Removes the versions that are past a limit. */
void cells_trim(struct cells *cells, int64_t now_ms, struct cell_losses *losses);
