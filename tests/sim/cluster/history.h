/* What the clients did and saw, and the check of that against a table in an array. */
#pragma once

#include "base/list.h"
#include "column/batch.h"

enum {
    KEY_COUNT = 192,
    MAX_LINES = KEY_COUNT
};

/* A row of (id, n, note), or all zero for none. */
struct row {
    int64_t n;
    uint32_t note; /* the serial of the batch that wrote it, or 0 for NULL */
    bool exists;
};

struct rows {
    struct row of[KEY_COUNT];
};

enum outcome {
    IN_DOUBT,
    COMMITTED,
    REFUSED,
    NO_MATCH /* a delete by where/ found nothing, and so has no commit */
};

struct line {
    uint8_t key;
    uint8_t operation;
    bool has_note;
};

/* The rows with keys from `first` up to `end`, and at least that `n`. An `end` of 0 is no filter.
 */
struct where {
    size_t first, end;
    int64_t least_n;
    bool counts_cells; /* a row with a note takes two lines to delete */
};

/* No two of its lines have one key, and no two lines of a run have one `n`. */
struct batch {
    uint32_t serial; /* from 1 */
    int64_t begin_us, end_us;
    enum outcome outcome;
    bool acknowledged; /* or else it was found later to have committed */
    int code;
    uint64_t version;
    bool listed;      /* it has been found in the table's list of commits */
    bool conjectured; /* it explains a commit that changed nothing, and so might another */
    bool replace;
    struct where where; /* the rows that it replaces, or else a condition on those of its lines */
    uint64_t expected_version;
    size_t sent_lines; /* as the table counts them */
    size_t count;
    struct line lines[MAX_LINES];
};

enum reading_kind {
    READ_LATEST,   /* it must see all that finished before it began */
    READ_PAST,     /* it must be as of `wanted_version` */
    READ_FOLLOWER, /* it may be as of any version */
};

/* Of the keys from `first` up to `end`. */
struct reading {
    int64_t begin_us, end_us;
    enum reading_kind kind;
    uint64_t version, wanted_version;
    size_t first, end;
    struct row rows[]; /* from `first` */
};

/* Adds or drops the column or family cN, or with an N of 0 changes the number of replicas. */
struct alter {
    uint32_t extra;
    bool drops;
    enum outcome outcome;
};

/* How far the table sN is known to have come. */
enum side_table {
    SIDE_MAKING,
    SIDE_DEFINED,
    SIDE_DROPPING,
    SIDE_DROPPED
};

enum {
    KEYLESS_BATCHES = 6
};

/* The table kN, which is given a primary key while these batches are inserted. */
struct keyless {
    bool defined, keyed; /* as acknowledged */
    struct batch batches[KEYLESS_BATCHES];
};

struct history {
    TFS_LIST(struct batch *) batches; /* by serial */
    TFS_LIST(struct reading *) readings;
    TFS_LIST(struct alter) alters;
    TFS_LIST(enum side_table) side_tables;
    TFS_LIST(struct keyless *) keyless;
};

void history_destroy(struct history *history);

static inline int64_t batch_n(const struct batch *batch, size_t line)
{
    return (int64_t)batch->serial * 1000 + (int64_t)line;
}

static inline bool row_equal(struct row a, struct row b)
{
    return a.exists == b.exists && a.n == b.n && a.note == b.note;
}

static inline bool where_matches(struct where where, size_t key, struct row row)
{
    return row.exists && key >= where.first && key < where.end && row.n >= where.least_n;
}

static inline bool batch_replaces_some(const struct batch *batch)
{
    return batch->replace && batch->where.end != 0;
}

/* Lists the keys that it writes or deletes if it meets those rows, and says how many. */
size_t batch_keys(const struct batch *batch, const struct rows *rows, uint8_t keys[KEY_COUNT]);
/* How many lines the list of commits then gives it. */
size_t batch_listed_lines(const struct batch *batch, const struct rows *rows);
/* False if some line should have been refused. */
bool batch_apply(const struct batch *batch, struct rows *rows);
/* The batches that are known to have committed, by version. The caller frees the array. */
const struct batch **history_commits(const struct history *history, size_t *count);
/* The table as the batches that are known to have committed left it at that version. */
void history_rows_at(const struct history *history, uint64_t version, struct rows *rows);
/* Fails the run unless `found`, which has the keys from `first` up to `end`, is as `wanted`. */
void history_compare(const char *what, uint64_t version, const struct rows *wanted,
                     const struct row *found, size_t first, size_t end);

/* A commit at `version`, of that many lines, was never acknowledged, and left the table as `found`.
 * Marks the batch in doubt that it was. Earlier ones must have been explained. */
void history_explain(struct history *history, uint64_t version, size_t lines,
                     const struct rows *found);

/* Once every commit is explained: fails the run unless all that was seen follows from them. */
void history_check(struct history *history);
