/* The catalog's log entries, and what each does. Applying one reads no clock and does no I/O.
 *
 *     command   kind:u8  token:u64  expected  table  cluster  era:u64
 *
 * Every kind has this one layout, and uses the fields that it needs. */
#pragma once

#include "meta/catalog.h"

/* These numbers are stored. */
enum tfs_master_command_kind {
    TFS_MASTER_CREATE = 1, /* the table's name, ownership and time */
    TFS_MASTER_RENAME,     /* its id and new name */
    TFS_MASTER_DROP,       /* its id and bar_count; `expected` is its first_version */
    TFS_MASTER_DEFINE,     /* the same, with its first_version, and a schema and placements or a key
                              clause */
    TFS_MASTER_PLACE,      /* its id and new placements; `expected` is its revision */
    TFS_MASTER_SERVERS,    /* the new cluster; `expected` is the old one's revision */
    TFS_MASTER_BAR,        /* the table's id; `expected` is one of its tablets */
    TFS_MASTER_RESERVE,    /* the same: sets an id aside for that tablet's heir, unless one is */
    TFS_MASTER_SPLIT, /* the same, and the heir as its one tablet: id, placement and lower key */
    TFS_MASTER_ALTER, /* the table's id, bar_count and next schema, and placements for new
                         partitions; `expected` is its first_version */
    TFS_MASTER_PREPARE_SUCCESSOR, /* its id: makes its successor, in place of any other */
    TFS_MASTER_SUCCEED, /* its id, bar_count and new schema; `expected` is its successor's id */
    /* Its id and first_version: makes the successor of a table that has no schema, in place of the
     * one whose id is `expected`, or with 0 of none. */
    TFS_MASTER_CLAIM,

    /* Its id, and the parts of its ownership that are not TFS_KEEP; `expected` is its owner.
     * With one family owner and its first_version, the same for that family. */
    TFS_MASTER_OWN = 16,
};

/* The bar_count of a drop that does not depend on what the tablets hold. */
#define TFS_ANY_BAR_COUNT UINT64_MAX

/* A member whose `since` is 0 is given the command's revision. */
struct tfs_master_command {
    enum tfs_master_command_kind kind;
    uint64_t token; /* random, and the same in a repeat, which then changes nothing; or 0 */
    uint64_t expected;
    const struct tfs_table *table; /* may be NULL when encoding */
    struct tfs_cluster cluster;
    uint64_t era; /* set by the master that proposes it */
};

void tfs_master_command_encode(struct tfs_buffer *out, const struct tfs_master_command *command);
/* The caller destroys the command, after a failure too. */
int tfs_master_command_decode(struct tfs_cursor *cursor, struct tfs_master_command *command,
                              struct tfs_error *error);
void tfs_master_command_destroy(struct tfs_master_command *command);

struct tfs_master_reply {
    struct tfs_error refusal; /* its code is 0 if the command took effect, now or before */
    uint64_t table_id;
};

/* NULL unless the command with this token has lately taken effect. */
const struct tfs_receipt *tfs_master_receipt(const struct tfs_catalog *catalog, uint64_t token);

/* Gives a reference to the catalog after the command, which is `before` if it changed nothing. A
 * refusal is ESTALE if `expected` or bar_count does not match, or else ENOENT, EEXIST or EINVAL. */
int tfs_master_command_apply(const struct tfs_catalog *before,
                             const struct tfs_master_command *command,
                             const struct tfs_catalog **after, struct tfs_master_reply *reply,
                             struct tfs_error *error);
