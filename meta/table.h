/* What the catalog knows of a table. It is immutable, and shared by counting references. */
#pragma once

#include "column/schema.h"
#include "meta/cluster.h"

enum {
    TFS_MAX_TABLE_NAME_BYTES = 255,
    TFS_MAX_TABLETS = 10000, /* of one table; then they split no more */
    TFS_MAX_FAMILY_OWNERS = 1024
};

struct tfs_ownership {
    uint32_t user;
    uint32_t group;
    uint32_t mode; /* permission bits */
};

/* A part of a change to an ownership that stays as it is. */
#define TFS_KEEP UINT32_MAX

static inline struct tfs_ownership tfs_ownership_changed(struct tfs_ownership now,
                                                         struct tfs_ownership change)
{
    return (struct tfs_ownership){change.user == TFS_KEEP ? now.user : change.user,
                                  change.group == TFS_KEEP ? now.group : change.group,
                                  change.mode == TFS_KEEP ? now.mode : change.mode};
}

/* Of a family that chmod or chown has set apart. It outlasts the family, whose past can be read. */
struct tfs_family_owner {
    uint32_t family_id;
    struct tfs_ownership ownership;
};

/* A tablet's keys: those of its partition from `lower` up to the next tablet's. */
struct tfs_span {
    size_t partition;
    struct tfs_slice lower; /* empty for the first of a partition */
    uint64_t epoch;         /* 1, and one more for each of the tablet's splits */
    uint64_t heir_id;       /* set aside for the upper half of its next split, or 0 */
};

struct tfs_table {
    uint64_t id; /* never reused, and never that of a tablet */
    const char *name;
    struct tfs_ownership ownership;
    int64_t created_us;
    uint64_t revision; /* the catalog's, at its last change */
    uint64_t
        first_version;  /* where its tablets' history begins; each new schema has a higher one */
    uint64_t bar_count; /* how often its tablets have given up on a drop or a new schema */
    const char *key_clause;          /* a lone PRIMARY KEY (...) of a table with no schema, or "" */
    const struct tfs_schema *schema; /* NULL until one is written; then there are tablets */
    size_t tablet_count;
    const uint64_t *tablet_ids;             /* by partition, and within one by key */
    const struct tfs_placement *placements; /* of each tablet */
    const struct tfs_span *spans;           /* the same */
    size_t family_owner_count;
    const struct tfs_family_owner *family_owners;
    /* Private. */
    tfs_references references;
};

const struct tfs_table *tfs_table_retain(const struct tfs_table *table);
/* Accepts NULL. */
void tfs_table_release(const struct tfs_table *table);

/* The family's own, or else the table's. */
struct tfs_ownership tfs_family_ownership(const struct tfs_table *table, uint32_t family_id);

/* A *successor* is a hidden table that is being filled to take the place of another. Its name,
 * which no user can give, is a dot and the other's id. */
struct tfs_successor_name {
    char text[24];
};

struct tfs_successor_name tfs_successor_name(uint64_t table_id);
/* The id of the table that it is to succeed, or its own. Its tablets go by this one. */
uint64_t tfs_table_destiny(const struct tfs_table *table);

static inline bool tfs_table_is_successor(const struct tfs_table *table)
{
    return table->name[0] == '.';
}

/* Tables in name order. */
struct tfs_tables {
    const struct tfs_table **items;
    size_t count;
};

/* Releases each, and leaves an empty list. */
void tfs_tables_destroy(struct tfs_tables *tables);
