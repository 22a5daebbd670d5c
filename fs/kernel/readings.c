/* What the readers of an inode see. */
#include "fs/kernel/inode_state.h"

static int open_reading(struct tfs_reading *reading, const struct tfs_tree_site *site,
                        struct tfs_error *error)
{
    *reading = (struct tfs_reading){0};
    if ((site->entry.kind->flags & TFS_KIND_GROWING) == 0)
        return tfs_site_read(site, &reading->content, &reading->stat, &reading->version, error);
    TFS_TRY(tfs_site_stat(site, &reading->stat, error));
    return tfs_follow_open(site->fs->client, site->table, site->caller->user, &reading->follow,
                           error);
}

int tfs_inode_begin_reading(struct tfs_inode *inode, const struct tfs_tree_site *site,
                            const struct tfs_reading **out, struct tfs_error *error)
{
    tfs_lock(&inode->monitor);
    int code = inode->readers > 0 ? 0 : open_reading(&inode->reading, site, error);
    if (code == 0) {
        inode->readers++;
        *out = &inode->reading;
    }
    tfs_unlock(&inode->monitor);
    return code;
}

/* Binds an inode that is not yet bound, and says whether it has the reading's bytes. */
static bool bind_inode(struct tfs_inode *inode, const struct tfs_reading *reading, pid_t thread,
                       bool *retried)
{
    struct tfs_inodes *inodes = inode->inodes;
    struct tfs_parquet_identity identity = tfs_parquet_identity(reading->content);
    tfs_lock(&inodes->monitor);
    if (inode->bound.digest == 0) {
        inode->bound = identity;
        inode->bound_size = reading->stat.st_size;
        inode->bound_time = reading->stat.st_mtim;
    }
    bool fits = inode->bound.digest == identity.digest;
    pid_t *retrying = tfs_find_retrying(inodes, thread);
    *retried = retrying != NULL;
    if (retrying != NULL)
        *retrying = 0;
    else if (!fits)
        inodes->retrying[inodes->next_retrying++ % MAX_RETRYING_THREADS] = thread;
    tfs_unlock(&inodes->monitor);
    return fits;
}

int tfs_inode_begin_sharing(struct tfs_inode *inode, const struct tfs_tree_site *site,
                            const struct tfs_reading **out, struct tfs_content **own,
                            struct tfs_error *error)
{
    struct tfs_reading reading;
    bool retried = false;
    TFS_TRY(open_reading(&reading, site, error));
    tfs_lock(&inode->monitor);
    bool fits = bind_inode(inode, &reading, site->caller->thread, &retried);
    /* A second try comes to the same inode only through /proc/PID/fd. */
    bool joins = fits || (retried && inode->readers > 0);
    if (joins && inode->readers++ == 0)
        inode->reading = reading;
    else
        *own = reading.content;
    tfs_unlock(&inode->monitor);
    if (!joins)
        return tfs_fail(error, ESTALE, "the file has changed");
    *out = &inode->reading;
    return 0;
}

void tfs_inode_stat_bound(struct tfs_inode *inode, struct stat *stat)
{
    tfs_lock(&inode->inodes->monitor);
    if (inode->bound.digest != 0)
        stat->st_size = inode->bound_size;
    tfs_unlock(&inode->inodes->monitor);
}

void tfs_inode_end_reading(struct tfs_inode *inode)
{
    tfs_lock(&inode->monitor);
    if (--inode->readers == 0) {
        tfs_content_destroy(inode->reading.content);
        tfs_follow_destroy(inode->reading.follow);
    }
    tfs_unlock(&inode->monitor);
}

/* When the cursor has failed, one byte more makes `tail -f` read, and so learn why. */
static void measure_follow(struct tfs_reading *reading)
{
    struct tfs_error ignored;
    uint64_t size = 0;
    bool failed = tfs_follow_size(reading->follow, &size, &ignored) != 0;
    reading->stat.st_size = failed ? reading->stat.st_size + 1 : (off_t)size;
}

bool tfs_inode_stat_reading(struct tfs_inode *inode, struct stat *stat)
{
    tfs_lock(&inode->monitor);
    bool open = inode->readers > 0;
    if (open) {
        if (inode->reading.follow != NULL)
            measure_follow(&inode->reading);
        *stat = inode->reading.stat;
        /* cp and tar take a file with fewer blocks than its size for one with holes. */
        stat->st_blocks = (stat->st_size + S_BLKSIZE - 1) / S_BLKSIZE;
    }
    tfs_unlock(&inode->monitor);
    return open;
}
