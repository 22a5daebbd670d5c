/* Walking the tree. */
#include "fs/tree/kinds.h"
#include "meta/spans.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

enum {
    NUMBERED_NAME_BYTES = 48,
    FOUND = -1 /* stops a search; no errno is negative */
};

struct search {
    struct tfs_visitor visitor;
    const char *name;
    struct tfs_tree_entry *child;
};

static struct tfs_tree_entry derive(const struct tfs_tree_entry *parent,
                                    const struct tfs_kind *kind, const void *identity, size_t size)
{
    struct tfs_tree_entry child = *parent;
    child.kind = kind;
    child.view.syntax = kind->syntax;
    child.parent_serial = parent->serial;
    /* Some tools keep inode numbers in signed integers. */
    child.serial = XXH3_64bits_withSeed(identity, size, parent->serial) >> 1;
    return child;
}

struct tfs_tree_entry tfs_entry_child(const struct tfs_tree_entry *parent,
                                      const struct tfs_kind *kind, const char *name)
{
    return derive(parent, kind, name, strlen(name));
}

struct tfs_tree_entry tfs_entry_child_by_id(const struct tfs_tree_entry *parent,
                                            const struct tfs_kind *kind, uint64_t id)
{
    return derive(parent, kind, &id, sizeof id);
}

int tfs_visit_numbered(struct tfs_visitor *visitor, const struct tfs_tree_entry *child,
                       uint64_t number, const char *suffix)
{
    char name[NUMBERED_NAME_BYTES];
    snprintf(name, sizeof name, "%" PRIu64 "%s", number, suffix);
    struct tfs_tree_entry named = tfs_entry_child(child, child->kind, name);
    return visitor->visit(visitor, name, &named);
}

bool tfs_entry_is_table(const struct tfs_tree_entry *entry)
{
    return entry->kind == &tfs_table_kind;
}

int tfs_site_enter(struct tfs_tree_site *site, struct tfs_fs *fs, struct tfs_caller *caller,
                   const struct tfs_tree_entry *entry, struct tfs_error *error)
{
    *site = (struct tfs_tree_site){fs, caller, *entry, NULL};
    const struct tfs_table *table = NULL;
    if (entry->table_id == 0)
        return 0;
    TFS_TRY(tfs_client_get(fs->client, entry->table_id, &table, error));
    int code = tfs_table_at(table, tfs_view_version(&entry->view, tfs_wall_us(fs->runtime)),
                            &site->table, error);
    tfs_table_release(table);
    return code;
}

void tfs_site_leave(struct tfs_tree_site *site)
{
    tfs_table_release(site->table);
    site->table = NULL;
}

static int match(struct tfs_visitor *visitor, const char *name, const struct tfs_tree_entry *entry)
{
    struct search *search = TFS_CONTAINER(visitor, struct search, visitor);
    if (strcmp(name, search->name) != 0)
        return 0;
    *search->child = *entry;
    return FOUND;
}

int tfs_site_search(const struct tfs_tree_site *site, const char *name,
                    struct tfs_tree_entry *child, struct tfs_error *error)
{
    struct search search = {{match}, name, child};
    int code = site->entry.kind->list(site, &search.visitor, error);
    return code == FOUND ? 0 : code;
}

static bool exists(const struct tfs_kind *kind, const struct tfs_tree_site *parent)
{
    return kind->exists == NULL || kind->exists(parent);
}

int tfs_site_find(const struct tfs_tree_site *site, const char *name, struct tfs_tree_entry *child,
                  struct tfs_error *error)
{
    const struct tfs_kind *parent = site->entry.kind;
    for (const struct tfs_kind *kind = parent->children; kind != NULL && kind->name != NULL;
         kind++) {
        if (strcmp(kind->name, name) == 0 && exists(kind, site)) {
            *child = tfs_entry_child(&site->entry, kind, name);
            return 0;
        }
    }
    child->kind = NULL;
    if (parent->find != NULL)
        TFS_TRY(parent->find(site, name, child, error));
    else if (parent->list != NULL)
        TFS_TRY(tfs_site_search(site, name, child, error));
    return child->kind != NULL ? 0 : tfs_fail(error, ENOENT, "there is no \"%s\"", name);
}

bool tfs_name_is_probe(const char *name)
{
    return name[0] == '.' || strcmp(name, "HEAD") == 0;
}

int tfs_end_finding(int code, const char *name, struct tfs_tree_entry *child)
{
    if (code != 0)
        child->kind = NULL;
    return tfs_name_is_probe(name) ? 0 : code;
}

int tfs_site_list(const struct tfs_tree_site *site, struct tfs_visitor *visitor,
                  struct tfs_error *error)
{
    const struct tfs_kind *parent = site->entry.kind;
    for (const struct tfs_kind *kind = parent->children; kind != NULL && kind->name != NULL;
         kind++) {
        struct tfs_tree_entry child = tfs_entry_child(&site->entry, kind, kind->name);
        if (exists(kind, site) && !((kind->flags & TFS_KIND_NARROW) && tfs_site_is_wide(site)))
            TFS_TRY(visitor->visit(visitor, kind->name, &child));
    }
    return parent->list == NULL ? 0 : parent->list(site, visitor, error);
}

bool tfs_site_hides(const struct tfs_tree_site *site, const struct tfs_tree_entry *child)
{
    return tfs_mark_get(site->fs->marks, site->caller, TFS_MARK_HIDDEN, child->serial) != 0;
}
