/* What the tables of kinds share. */
#pragma once

#include "fs/tree/entry.h"

extern const struct tfs_kind tfs_table_kind;
extern const struct tfs_kind tfs_temporary_kind;
extern const struct tfs_kind tfs_row_step_kind; /* row/ */

/* A child of this kind, whose serial follows from its parent's and its name. */
struct tfs_tree_entry tfs_entry_child(const struct tfs_tree_entry *parent,
                                      const struct tfs_kind *kind, const char *name);
/* The same for a child whose name may change. */
struct tfs_tree_entry tfs_entry_child_by_id(const struct tfs_tree_entry *parent,
                                            const struct tfs_kind *kind, uint64_t id);
/* Finds a child by going through `list`. */
int tfs_site_search(const struct tfs_tree_site *site, const char *name,
                    struct tfs_tree_entry *child, struct tfs_error *error);

/* Visits a copy of `child` under the name NUMBER`suffix`, with the serial for that name. */
int tfs_visit_numbered(struct tfs_visitor *visitor, const struct tfs_tree_entry *child,
                       uint64_t number, const char *suffix);

/* True for a table's directory, and for a view, row/ or row/KEY/ that can be written. */
bool tfs_entry_holds_temporaries(const struct tfs_tree_entry *entry);

static inline struct tfs_folder tfs_site_folder(const struct tfs_tree_site *site)
{
    return (struct tfs_folder){site->entry.table_id, site->entry.serial};
}

/* Shells, editors and git look for such names in every directory. */
bool tfs_name_is_probe(const char *name);
/* Ends a `find` whose result is `code`. A probe has made no mistake, and just finds nothing. */
int tfs_end_finding(int code, const char *name, struct tfs_tree_entry *child);

/* The attributes of any entry but a temporary file, given what is known of its table. */
void tfs_site_describe(const struct tfs_tree_site *site, const struct tfs_table_stat *table,
                       struct stat *stat);

static inline bool tfs_entry_is_row_file(const struct tfs_tree_entry *entry)
{
    return (entry->view.steps & TFS_STEP_ROW) != 0 && !tfs_entry_is_directory(entry) &&
           !tfs_entry_is_temporary(entry);
}

/* Does `work` at a site of a table, and again at a fresh one if an ALTER came between the look at
 * the catalog and the read. */
typedef int tfs_site_work(const struct tfs_tree_site *site, void *context, struct tfs_error *error);
int tfs_site_persist(const struct tfs_tree_site *site, tfs_site_work *work, void *context,
                     struct tfs_error *error);
/* As tfs_client_stat, even if an ALTER has just taken some of the table's tablets. */
int tfs_site_stat_table(const struct tfs_tree_site *site, struct tfs_table_stat *stat,
                        struct tfs_error *error);
/* As tfs_client_stat, of the site's one row alone. */
int tfs_stat_row(const struct tfs_tree_site *site, struct tfs_table_stat *out,
                 struct tfs_error *error);

/* Of a directory that holds them, as the root does too. */
int tfs_list_temporaries(const struct tfs_tree_site *site, struct tfs_visitor *visitor,
                         struct tfs_error *error);

/* The root's other files: x.csv for x/rows.csv and so on, and temporary ones. As `find`. */
int tfs_find_beside_tables(const struct tfs_tree_site *root, const char *name,
                           struct tfs_tree_entry *child, struct tfs_error *error);

/* Visits a directory of this kind for each of the table's families. */
int tfs_visit_families(const struct tfs_tree_site *site, const struct tfs_kind *kind,
                       struct tfs_visitor *visitor);

int tfs_list_tablets(const struct tfs_tree_site *site, struct tfs_visitor *visitor,
                     struct tfs_error *error);

/* What the site's path asks for, at this moment. It points into `arena`. */
int tfs_site_select(const struct tfs_tree_site *site, struct tfs_arena *arena,
                    struct tfs_selection *out, struct tfs_error *error);

/* For `open` of rows.*: in a wide table it has a line for each row, and not for each cell. */
int tfs_open_lines(const struct tfs_tree_site *site, struct tfs_content **out, uint64_t *version,
                   struct tfs_error *error);

static inline bool tfs_site_is_typed(const struct tfs_tree_site *site)
{
    return !tfs_site_is_wide(site);
}

/* For `open`: through the kind's `selection`, through its `storage`, and the recent refusals. */
int tfs_open_selected(const struct tfs_tree_site *site, struct tfs_content **out, uint64_t *version,
                      struct tfs_error *error);
int tfs_open_stored(const struct tfs_tree_site *site, struct tfs_content **out, uint64_t *version,
                    struct tfs_error *error);
int tfs_open_errors(const struct tfs_tree_site *site, struct tfs_content **out, uint64_t *version,
                    struct tfs_error *error);
/* For a file that is only written. */
int tfs_open_empty(const struct tfs_tree_site *site, struct tfs_content **out, uint64_t *version,
                   struct tfs_error *error);

struct tfs_parquet_reader tfs_site_parquet_reader(const struct tfs_tree_site *site);

/* What an open has found at the table's last version, for later calls of stat. */
void tfs_site_remember_size(const struct tfs_tree_site *site, uint64_t version, uint64_t size);

/* For `estimate`. The first opens the file, so it is for those that cost next to nothing. */
uint64_t tfs_size_by_opening(const struct tfs_tree_site *site, const struct tfs_table_stat *table);
uint64_t tfs_size_of_errors(const struct tfs_tree_site *site, const struct tfs_table_stat *table);
uint64_t tfs_size_as_listed(const struct tfs_tree_site *site, const struct tfs_table_stat *table);
uint64_t tfs_guess_csv(const struct tfs_tree_site *site, const struct tfs_table_stat *table);
uint64_t tfs_guess_parquet(const struct tfs_tree_site *site, const struct tfs_table_stat *table);
uint64_t tfs_guess_small(const struct tfs_tree_site *site, const struct tfs_table_stat *table);
