/* What stat shows. */
#include "fs/tree/access.h"
#include "fs/tree/kinds.h"

static void describe(struct stat *stat, struct tfs_ownership ownership, int64_t modified_us)
{
    stat->st_uid = ownership.user;
    stat->st_gid = ownership.group;
    stat->st_mode |= ownership.mode;
    stat->st_mtim =
        (struct timespec){modified_us / TFS_SECOND_US, modified_us % TFS_SECOND_US * 1000};
    stat->st_atim = stat->st_ctim = stat->st_mtim;
}

static int stat_temporary(const struct tfs_tree_site *site, struct stat *stat,
                          struct tfs_error *error)
{
    struct tfs_temporary *temporary = NULL;
    TFS_TRY(tfs_temporary_open(site->fs->temporaries, site->entry.item, &temporary, error));
    struct tfs_temporary_stat about = tfs_temporary_stat(temporary);
    tfs_temporary_close(temporary);
    describe(stat, about.ownership, about.modified_us);
    stat->st_size = (off_t)about.size;
    stat->st_blocks = (stat->st_size + S_BLKSIZE - 1) / S_BLKSIZE;
    return 0;
}

/* A link count of 1 tells find that it cannot count a directory's subdirectories from it. */
static struct stat begin_stat(const struct tfs_tree_entry *entry)
{
    return (struct stat){.st_ino = entry->serial,
                         .st_nlink = 1,
                         .st_blksize = TFS_MIB,
                         .st_mode = tfs_entry_is_directory(entry) ? S_IFDIR : S_IFREG};
}

void tfs_site_describe(const struct tfs_tree_site *site, const struct tfs_table_stat *table,
                       struct stat *stat)
{
    const struct tfs_tree_entry *entry = &site->entry;
    bool directory = tfs_entry_is_directory(entry);
    int64_t modified_us = site->fs->started_us;
    if (site->table != NULL)
        modified_us = table->version != 0 ? (int64_t)table->version : site->table->created_us;
    else if (!directory && entry->server_id != 0)
        modified_us = tfs_wall_us(site->fs->runtime);
    *stat = begin_stat(entry);
    describe(stat, tfs_site_ownership(site), modified_us);
    if (!directory) {
        /* With one block for each file that is generated, du adds up what is stored. */
        stat->st_size = (off_t)entry->kind->estimate(site, table);
        off_t used = entry->kind->flags & TFS_KIND_STORED ? stat->st_size : stat->st_size > 0;
        stat->st_blocks = (used + S_BLKSIZE - 1) / S_BLKSIZE;
    }
}

int tfs_site_stat(const struct tfs_tree_site *site, struct stat *stat, struct tfs_error *error)
{
    const struct tfs_tree_entry *entry = &site->entry;
    struct tfs_table_stat table = {0};
    if (tfs_entry_is_temporary(entry)) {
        *stat = begin_stat(entry);
        return stat_temporary(site, stat, error);
    }
    /* The way to one row must not cost a question to every tablet. */
    bool on_the_way = tfs_entry_is_directory(entry) && tfs_entry_in_view(entry);
    if (tfs_entry_is_row_file(entry))
        TFS_TRY(tfs_stat_row(site, &table, error));
    else if (site->table != NULL && !on_the_way)
        TFS_TRY(tfs_site_stat_table(site, &table, error));
    tfs_site_describe(site, &table, stat);
    stat->st_nlink = !tfs_entry_is_row_file(entry) || table.rows > 0;
    return 0;
}

int tfs_entry_check_writable(const struct tfs_tree_entry *entry, struct tfs_error *error)
{
    if (tfs_entry_is_writable(entry) || tfs_entry_is_temporary(entry) || tfs_entry_is_table(entry))
        return 0;
    if (tfs_entry_is_directory(entry) && tfs_entry_in_view(entry) &&
        !tfs_view_is_read_only(&entry->view))
        return tfs_fail(error, EACCES,
                        "a view holds only its own files, and cannot be made, moved or removed; to "
                        "delete rows, remove where/.../rows.csv or row/KEY.csv");
    if (tfs_view_is_read_only(&entry->view))
        return tfs_fail(error, EROFS,
                        "everything under at/, since/, select/ and limit/ is read-only");
    if (entry->tablet_id != 0)
        return tfs_fail(error, EROFS, "everything under tablets/ is read-only");
    const char *name = entry->kind->name;
    if (tfs_entry_is_parquet(entry))
        return tfs_fail(error, EACCES,
                        "%s is read-only; have the program write CSV, to the .csv beside it", name);
    return tfs_fail(error, EACCES, "%s is read-only", name != NULL ? name : "this place");
}
