/* The rules for names, which making, removing and renaming share. */
#pragma once

#include "fs/tree/kinds.h"

/* Puts the failure in `errors`, and returns its errno. */
int tfs_site_refuse(const struct tfs_tree_site *site, const struct tfs_error *error);

bool tfs_site_is_root(const struct tfs_tree_site *site);
void tfs_site_set_hidden(const struct tfs_tree_site *parent, const struct tfs_tree_entry *child,
                         bool hidden);

/* As tfs_site_find. */
bool tfs_site_has(const struct tfs_tree_site *parent, const char *name,
                  struct tfs_tree_entry *child);

/* True if the name has a temporary one's shape, in a directory that holds them. */
bool tfs_site_suits_temporary(const struct tfs_tree_site *parent, const char *name);
/* True if a file of this name, made here, is a temporary one. */
bool tfs_site_takes_temporary(const struct tfs_tree_site *parent, const char *name);

/* Says why the name cannot be made here. */
int tfs_site_fail_new_name(const struct tfs_tree_site *parent, const char *name,
                           struct tfs_error *error);
int tfs_site_check_table_name(const struct tfs_tree_site *root, const char *name,
                              struct tfs_error *error);
int tfs_site_make_table(const struct tfs_tree_site *parent, const char *name, uint32_t mode,
                        struct tfs_error *error);

/* True for a name such as x.csv in the root, whether or not there is a table x. */
bool tfs_site_takes_alias(const struct tfs_tree_site *parent, const char *name);

/* Makes the table that such a name stands for, and finds its file. It refuses any other name. */
int tfs_site_make_for_alias(const struct tfs_tree_site *parent, const char *name,
                            uint32_t file_mode, struct tfs_tree_entry *child,
                            struct tfs_error *error);

/* That the caller may write a child: an alias is under its table's rules. `stat` may be NULL. */
int tfs_site_check_target(const struct tfs_tree_site *parent, const struct tfs_tree_entry *target,
                          struct stat *stat, struct tfs_error *error);

/* The root is sticky, like /tmp. These guard its tables, and its temporary files. */
int tfs_site_authorise_owner(const struct tfs_tree_site *site, struct tfs_error *error);
int tfs_site_authorise_unnaming(const struct tfs_tree_site *parent, const char *name,
                                struct tfs_error *error);

int tfs_site_enter_child(const struct tfs_tree_site *parent, const char *name,
                         struct tfs_tree_site *site, struct tfs_error *error);
