/* The catalog's log entries, and what each does. Applying one reads no clock and does no I/O.
 *
 *     command   kind:u8  count:varint  tablet_count:varint  tablet_id:varint...  table
 *
 * Every kind has this one layout, and uses the fields that it needs. */
#pragma once

#include "meta/catalog.h"
#include "raftlog/machine.h"

/* These numbers are stored. */
enum tfs_master_command_kind {
    TFS_MASTER_CREATE = 1, /* the table's name, ownership and time */
    TFS_MASTER_RENAME,     /* the table's id and new name */
    TFS_MASTER_DROP,       /* the table's id, and the tablets expected */
    TFS_MASTER_DEFINE,     /* the same, with the table's new schema and tablets */
    TFS_MASTER_ALLOCATE,   /* the count of ids */
};

struct tfs_master_command {
    enum tfs_master_command_kind kind;
    uint64_t count;
    size_t expected_count;
    const uint64_t *expected_tablet_ids;
    const struct tfs_table *table;
};

/* All zero before the command is applied. */
struct tfs_master_reply {
    struct tfs_error refusal;      /* its code is 0 if the command took effect */
    const struct tfs_table *table; /* a reference to its new state, if it has one */
    uint64_t first_id;             /* of those taken */
};

void tfs_master_command_encode(struct tfs_buffer *out, const struct tfs_master_command *command);

/* `reply` may be NULL. A refusal changes only the stamp. */
int tfs_master_command_apply(struct tfs_catalog *catalog, const struct tfs_entry *entry,
                             struct tfs_master_reply *reply, struct tfs_error *error);
