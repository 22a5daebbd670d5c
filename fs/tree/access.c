#include "fs/tree/access.h"

#include "fs/tree/family_access.h"

#include <unistd.h>

enum {
    WRITE_BITS = S_IWUSR | S_IWGRP | S_IWOTH,
    SEARCH_BITS = S_IXUSR | S_IXGRP | S_IXOTH,
    OWNER_SHIFT = 6,
    GROUP_SHIFT = 3
};

/* Whoever may read or write may also enter. */
static uint32_t searchable(uint32_t mode)
{
    return mode | (mode & TFS_READ_BITS) >> 2 | (mode & WRITE_BITS) >> 1;
}

uint32_t tfs_mode_for_table(uint32_t file_mode)
{
    return searchable(file_mode & ACCESSPERMS) | S_IRWXU;
}

/* People think of a table as a file too, so 600 and 644 mean what they would for one. A mode with
 * any x is a directory's, and `chmod o-x` shuts others out as usual. */
struct tfs_ownership tfs_ownership_as_meant(struct tfs_ownership ownership)
{
    if ((ownership.mode & SEARCH_BITS) == 0)
        ownership.mode = searchable(ownership.mode);
    return ownership;
}

/* Of the site's family, or else of its table, or else of the mount. */
static struct tfs_ownership as_set(const struct tfs_tree_site *site)
{
    return site->table != NULL ? tfs_family_ownership(site->table, site->entry.view.family_id)
                               : site->fs->ownership;
}

static struct tfs_ownership in_force(const struct tfs_tree_site *site)
{
    return tfs_ownership_as_meant(as_set(site));
}

struct tfs_ownership tfs_site_ownership(const struct tfs_tree_site *site)
{
    const struct tfs_tree_entry *entry = &site->entry;
    if (tfs_entry_is_table(entry) || tfs_entry_is_family(entry))
        return as_set(site);
    struct tfs_ownership ownership = in_force(site);
    if (entry->kind->flags & TFS_KIND_PRIVATE) {
        ownership = site->fs->ownership;
        ownership.mode = S_IRUSR | S_IWUSR;
    }
    if (!tfs_entry_is_directory(entry))
        ownership.mode &= tfs_entry_is_writable(entry) ? TFS_READ_BITS | WRITE_BITS : TFS_READ_BITS;
    if (!tfs_entry_is_directory(entry) && (entry->kind->flags & TFS_KIND_PLAIN) == 0 &&
        entry->view.family_id == 0 && tfs_has_families_apart(site))
        ownership.mode &= WRITE_BITS | tfs_readable_in_all_families(site);
    return ownership;
}

bool tfs_caller_is_trusted(const struct tfs_caller *caller, const struct tfs_fs *fs)
{
    return caller->user == 0 || caller->user == fs->ownership.user;
}

static bool is_member(const struct tfs_caller *caller, gid_t group)
{
    return caller->group == group || caller->in_group(caller, group);
}

bool tfs_ownership_permits(struct tfs_ownership ownership, const struct tfs_caller *caller,
                           int wanted)
{
    uint32_t bits = ownership.mode;
    bool group_matters = ((bits ^ bits >> GROUP_SHIFT) & (uint32_t)wanted) != 0;
    if (caller->user == ownership.user)
        bits >>= OWNER_SHIFT;
    else if (group_matters && is_member(caller, ownership.group))
        bits >>= GROUP_SHIFT;
    return (bits & (uint32_t)wanted) == (uint32_t)wanted;
}

/* Whether a row's name exists, whether a compare-and-set passes and why an ALTER is refused all
 * tell of the rows. Only with/ tells nothing. */
static bool tells_of_rows(const struct tfs_tree_site *site)
{
    const struct tfs_tree_entry *entry = &site->entry;
    unsigned steps = entry->view.steps | (entry->step != NULL ? tfs_view_step_bit(entry->step) : 0);
    return (steps & ~(unsigned)TFS_STEP_WITH) != 0 ||
           entry->kind->target.type == &tfs_statement_sink ||
           (entry->kind->target.operation == TFS_INCREMENT && tfs_site_is_wide(site));
}

static int refuse(const char *whose, const struct tfs_caller *caller, int wanted,
                  struct tfs_error *error)
{
    return tfs_fail(error, EACCES, "the %s mode does not let user %u %s", whose, caller->user,
                    wanted & W_OK ? "write" : "read");
}

static int authorise_temporary(const struct tfs_tree_site *site, int wanted,
                               struct tfs_error *error)
{
    struct stat stat = {0};
    TFS_TRY(tfs_site_stat(site, &stat, error));
    struct tfs_ownership ownership = {stat.st_uid, stat.st_gid, stat.st_mode};
    return tfs_ownership_permits(ownership, site->caller, wanted)
               ? 0
               : refuse("file's", site->caller, wanted, error);
}

int tfs_site_authorise(const struct tfs_tree_site *site, int wanted, struct tfs_error *error)
{
    const struct tfs_caller *caller = site->caller;
    const struct tfs_tree_entry *entry = &site->entry;
    if ((wanted & X_OK) && !tfs_entry_is_directory(entry))
        return tfs_fail(error, EACCES, "no file here is a program");
    if (caller->user == 0)
        return 0;
    if ((wanted & (R_OK | W_OK)) && (entry->kind->flags & TFS_KIND_PRIVATE) &&
        !tfs_caller_is_trusted(caller, site->fs))
        return tfs_fail(error, EACCES, "only the mount's owner may %s this file",
                        wanted & R_OK ? "read" : "write");
    int cells = tfs_wanted_of_families(site, wanted);
    if ((site->table != NULL &&
         !tfs_ownership_permits(tfs_ownership_as_meant(site->table->ownership), caller, X_OK)) ||
        !tfs_ownership_permits(in_force(site), caller, (wanted & ~cells) | X_OK))
        return refuse("directory's", caller, wanted, error);
    bool statement = entry->kind->target.type == &tfs_statement_sink;
    bool tells = tells_of_rows(site);
    if (tells && (statement || !tfs_has_families_apart(site)) &&
        !tfs_ownership_permits(in_force(site), caller, R_OK))
        return refuse("directory's", caller, R_OK, error);
    if (statement && (wanted & W_OK) && tfs_has_families_apart(site))
        return tfs_check_alterable(site, error);
    bool conditional = (cells & W_OK) && (entry->view.steps & TFS_STEP_WHERE);
    if (cells != 0)
        return tfs_check_families(site, cells | (conditional ? R_OK : 0),
                                  &(struct tfs_family_rights){0}, error);
    return tfs_entry_is_temporary(entry) ? authorise_temporary(site, wanted, error) : 0;
}

static int check_change(const struct tfs_tree_site *site, struct tfs_ownership after,
                        struct tfs_error *error)
{
    const struct tfs_caller *caller = site->caller;
    struct tfs_ownership now = as_set(site);
    const char *what = site->entry.view.family_id != 0 ? "family" : "table";
    if (caller->user == 0)
        return 0;
    if (caller->user != now.user && !tfs_caller_is_trusted(caller, site->fs))
        return tfs_fail(error, EPERM, "only its owner may change a %s's mode or group", what);
    /* Not even the mount's owner, whose cp -p of another's file would give the new table away. */
    if (after.user != now.user && after.user != caller->user)
        return tfs_fail(error, EPERM, "only root may give a %s away", what);
    if (after.group != now.group && !is_member(caller, after.group))
        return tfs_fail(error, EPERM, "user %u is not in group %u", caller->user, after.group);
    return 0;
}

int tfs_site_change_ownership(const struct tfs_tree_site *site, struct tfs_ownership change,
                              struct tfs_error *error)
{
    TFS_TRY(check_change(site, tfs_ownership_changed(as_set(site), change), error));
    if (site->entry.view.family_id != 0)
        return tfs_client_own_family(site->fs->client, site->table,
                                     (struct tfs_family_owner){site->entry.view.family_id, change},
                                     error);
    return tfs_client_own(site->fs->client, site->table, change, error);
}

void tfs_site_ignore_mode(const struct tfs_tree_site *site, uint32_t mode)
{
    uint32_t withdrawn = tfs_site_ownership(site).mode & ~mode & (TFS_READ_BITS | WRITE_BITS);
    if (site->table != NULL && withdrawn != 0 &&
        tfs_caller_runs(site->caller, (const char *const[]){"chmod", NULL}))
        tfs_refusals_add(site->fs->refusals, site->table, site->caller,
                         "chmod inside a table changes nothing; chmod the table's directory");
}
