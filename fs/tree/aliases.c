/* The files that the root has beside its tables. */
#include "fs/tree/kinds.h"

#include <limits.h>

struct search {
    struct tfs_visitor visitor;
    const char *name;
    struct tfs_tree_entry *child;
};

static int match(struct tfs_visitor *visitor, const char *name, const struct tfs_tree_entry *entry)
{
    struct search *search = TFS_CONTAINER(visitor, struct search, visitor);
    if (strcmp(name, search->name) == 0)
        *search->child = *entry;
    return 0;
}

/* It has the inode number of the file that it stands for, so cp knows them for the same. */
static int find_alias(const struct tfs_tree_site *root, const char *name,
                      struct tfs_tree_entry *child, struct tfs_error *error)
{
    static const char *const files[] = {[TFS_SYNTAX_CSV] = "rows.csv",
                                        [TFS_SYNTAX_TSV] = "rows.tsv",
                                        [TFS_SYNTAX_JSONL] = "rows.jsonl"};
    enum tfs_syntax syntax = TFS_SYNTAX_CSV;
    char stem[NAME_MAX + 1] = {0};
    size_t size = tfs_syntax_of_name(name, &syntax);
    if (size == 0 || size > NAME_MAX)
        return 0;
    struct tfs_tree_site table = {.fs = root->fs, .caller = root->caller};
    TFS_TRY(tfs_client_find(root->fs->client, memcpy(stem, name, size), &table.table, error));
    table.entry = tfs_entry_child_by_id(&root->entry, &tfs_table_kind, table.table->id);
    table.entry.table_id = table.table->id;
    int code = tfs_site_find(&table, files[syntax], child, error);
    tfs_site_leave(&table);
    return code;
}

int tfs_find_beside_tables(const struct tfs_tree_site *root, const char *name,
                           struct tfs_tree_entry *child, struct tfs_error *error)
{
    struct search search = {{match}, name, child};
    TFS_TRY(tfs_list_temporaries(root, &search.visitor, error));
    return child->kind != NULL ? 0 : find_alias(root, name, child, error);
}
