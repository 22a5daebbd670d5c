/* The directory tree. Each kind of file or directory is one row in the table of its parent's
 * children: see root.c, table.c, row.c and tablets.c. */
#pragma once

#include "fs/read/facts.h"
#include "fs/read/storage.h"
#include "fs/view/view.h"
#include "fs/write/sink.h"

#include <sys/stat.h>

/* One file or directory, as plain data. It starts as a copy of its parent. */
struct tfs_tree_entry {
    const struct tfs_kind *kind;
    uint64_t serial; /* st_ino: the same for as long as the path means the same thing */
    uint64_t parent_serial;
    uint64_t table_id;
    uint64_t tablet_id;
    uint64_t rowset_id;
    enum tfs_part_kind part;
    uint64_t server_id;
    uint64_t item;  /* a column, block, container or temporary file */
    uint64_t rows;  /* of a rowset, when it was looked up */
    uint64_t bytes; /* of a part or container, likewise */
    struct tfs_view view;
    const struct tfs_view_step *step; /* the step whose argument comes next */
};

/* An entry while one request uses it. */
struct tfs_tree_site {
    struct tfs_fs *fs;
    struct tfs_caller *caller;
    struct tfs_tree_entry entry;
    const struct tfs_table *table; /* NULL outside a table */
};

/* Takes one name of a listing. Non-zero stops the listing, and is its result. */
struct tfs_visitor {
    int (*visit)(struct tfs_visitor *visitor, const char *name, const struct tfs_tree_entry *entry);
};

enum {
    TFS_KIND_PRIVATE = 1 << 0,   /* for the mount's owner alone */
    TFS_KIND_STORED = 1 << 1,    /* it takes up the disk space that its size says */
    TFS_KIND_GUARDED = 1 << 2,   /* reading it counts for the guard against a lost update */
    TFS_KIND_GROWING = 1 << 3,   /* follow.csv */
    TFS_KIND_TEMPORARY = 1 << 4, /* write/temporary.h */
    TFS_KIND_TWINNED = 1 << 5,   /* X.csv is also X.tsv and X.jsonl, which are not listed */
    TFS_KIND_REMOVES = 1 << 6,   /* under where/ or row/, unlinking it removes what it shows */
    TFS_KIND_FOLDER = 1 << 7,    /* it can hold temporary files, unless its view is read-only */
    TFS_KIND_PLAIN = 1 << 8,     /* reading it shows nothing of any family */
    TFS_KIND_NARROW = 1 << 9,    /* a wide table has it, but does not list it */
};

typedef int tfs_selection_opener(struct tfs_client *client, const struct tfs_selection *selection,
                                 struct tfs_content **out, uint64_t *version,
                                 struct tfs_error *error);

struct tfs_kind {
    const char *name; /* NULL if its parent's `list` or `find` names it */
    uint64_t flags;
    bool (*exists)(const struct tfs_tree_site *parent); /* NULL for always */

    /* A directory has any of these three. */
    const struct tfs_kind *children; /* ends with a row that has no name */
    /* Children that come and go. Look-ups search them too, unless there is a `find`. */
    int (*list)(const struct tfs_tree_site *site, struct tfs_visitor *visitor,
                struct tfs_error *error);
    /* Leaves `child->kind` NULL if there is no such name. It may accept unlisted names. */
    int (*find)(const struct tfs_tree_site *site, const char *name, struct tfs_tree_entry *child,
                struct tfs_error *error);

    /* A file has a size for look-ups: quick, and 0 only if the file is empty. */
    uint64_t (*estimate)(const struct tfs_tree_site *site, const struct tfs_table_stat *table);
    /* `version` is set to that of the rows shown, or left as it is. */
    int (*open)(const struct tfs_tree_site *site, struct tfs_content **out, uint64_t *version,
                struct tfs_error *error);
    /* What `open` needs to know. */
    tfs_selection_opener *selection;
    tfs_storage_opener *storage;
    enum tfs_header_kind header;
    enum tfs_syntax syntax;

    struct tfs_target target; /* all zero unless it can be written */
};

struct tfs_tree_entry tfs_root_entry(void);

static inline bool tfs_entry_is_directory(const struct tfs_tree_entry *entry)
{
    return entry->kind->children != NULL || entry->kind->list != NULL || entry->kind->find != NULL;
}

static inline bool tfs_entry_is_temporary(const struct tfs_tree_entry *entry)
{
    return (entry->kind->flags & TFS_KIND_TEMPORARY) != 0;
}

static inline bool tfs_entry_in_view(const struct tfs_tree_entry *entry)
{
    return entry->view.steps != 0 || entry->step != NULL;
}

static inline bool tfs_entry_is_writable(const struct tfs_tree_entry *entry)
{
    return entry->kind->target.type != NULL && !tfs_view_is_read_only(&entry->view);
}

/* True for a table's own directory. */
bool tfs_entry_is_table(const struct tfs_tree_entry *entry);

/* True for TABLE/families/NAME. */
bool tfs_entry_is_family(const struct tfs_tree_entry *entry);

static inline bool tfs_site_is_wide(const struct tfs_tree_site *site)
{
    return site->table != NULL && site->table->schema != NULL &&
           tfs_schema_is_wide(site->table->schema);
}

/* ENOENT if the entry's table has been dropped. Otherwise the site must be left. */
int tfs_site_enter(struct tfs_tree_site *site, struct tfs_fs *fs, struct tfs_caller *caller,
                   const struct tfs_tree_entry *entry, struct tfs_error *error);
void tfs_site_leave(struct tfs_tree_site *site);

/* Finds a child, even one that the caller has hidden. ENOENT if there is none. */
int tfs_site_find(const struct tfs_tree_site *site, const char *name, struct tfs_tree_entry *child,
                  struct tfs_error *error);
/* Visits the listed children, even those that the caller has hidden. */
int tfs_site_list(const struct tfs_tree_site *site, struct tfs_visitor *visitor,
                  struct tfs_error *error);
bool tfs_site_hides(const struct tfs_tree_site *site, const struct tfs_tree_entry *child);

/* It scans no rows. A file under row/ has no link while there is no such row. */
int tfs_site_stat(const struct tfs_tree_site *site, struct stat *stat, struct tfs_error *error);

bool tfs_entry_is_parquet(const struct tfs_tree_entry *entry);
/* Of the Parquet file that the caller's process was last given at this path, or 0. */
uint64_t tfs_site_last_digest(const struct tfs_tree_site *site);

/* After tfs_site_stat, for a process's stat of a closed file: makes the size exact if that is
 * cheap, and otherwise one that errs high. */
void tfs_site_refine_size(const struct tfs_tree_site *site, struct stat *stat);
/* The part of that for a Parquet file's reader that relies on its size. False for any other. */
bool tfs_site_size_parquet(const struct tfs_tree_site *site, struct stat *stat);

/* EACCES unless the caller has each of R_OK, W_OK and X_OK in `wanted`. W_OK is the right to change
 * the table, whether or not this file can be written: rm asks, and would prompt for each file. In a
 * wide table, R_OK is needed of every family that the path can show, and W_OK of any one. */
int tfs_site_authorise(const struct tfs_tree_site *site, int wanted, struct tfs_error *error);

/* Once W_OK is authorised: the families to which that applies. */
int tfs_site_rights(const struct tfs_tree_site *site, struct tfs_family_rights *out,
                    struct tfs_error *error);

/* Fails with EROFS or EACCES, and the reason, unless the entry is one that can be written. */
int tfs_entry_check_writable(const struct tfs_tree_entry *entry, struct tfs_error *error);

/* Opens a file that is neither growing nor temporary. ENOENT outside the table's history.
 * `version` is set to that of the rows shown, or to 0. */
int tfs_site_open(const struct tfs_tree_site *site, struct tfs_content **out, uint64_t *version,
                  struct tfs_error *error);
/* The same for a process's open: `stat` has the exact size, and `version` is what reading the file
 * tells the guard against a lost update, or 0. */
int tfs_site_read(const struct tfs_tree_site *site, struct tfs_content **out, struct stat *stat,
                  uint64_t *version, struct tfs_error *error);
