#include "fs/kernel/inode_state.h"

#include <utlist.h>

static void init_inode(struct tfs_inode *inode, struct tfs_inodes *inodes,
                       const struct tfs_tree_entry *entry)
{
    inode->inodes = inodes;
    inode->entry = *entry;
    tfs_monitor_init(&inode->monitor, inodes->monitor.env);
}

int tfs_inodes_create(struct tfs_env *env, struct tfs_inodes **out, struct tfs_error *error)
{
    struct tfs_inodes *inodes = calloc(1, sizeof *inodes);
    if (inodes == NULL)
        return tfs_no_memory(error);
    struct tfs_tree_entry root = tfs_root_entry();
    tfs_monitor_init(&inodes->monitor, env);
    init_inode(&inodes->root, inodes, &root);
    inodes->last_number = FUSE_ROOT_ID;
    *out = inodes;
    return 0;
}

void tfs_inodes_destroy(struct tfs_inodes *inodes)
{
    if (inodes == NULL)
        return;
    HASH_CLEAR(hh, inodes->by_name);
    HASH_CLEAR(numbered, inodes->by_number);
    for (size_t i = 0; i < QUEUES; i++) {
        for (struct tfs_inode *inode = inodes->queues[i].first, *next; inode != NULL;
             inode = next) {
            next = inode->next;
            free(inode);
        }
    }
    free(inodes);
}

static struct tfs_inode *find_by_name(struct tfs_inodes *inodes, struct name_key key)
{
    struct tfs_inode *inode = NULL;
    HASH_FIND_BYHASHVALUE(hh, inodes->by_name, &key, sizeof key, (unsigned)key.serial, inode);
    return inode;
}

static void unhash(struct tfs_inodes *inodes, struct tfs_inode *inode)
{
    if (inode == NULL || inode->hh.tbl == NULL || inodes->by_name == NULL)
        return;
    HASH_DELETE(hh, inodes->by_name, inode);
    inode->hh.tbl = NULL;
}

static struct tfs_inode *find_by_number(struct tfs_inodes *inodes, fuse_ino_t number)
{
    struct tfs_inode *inode = NULL;
    HASH_FIND_BYHASHVALUE(numbered, inodes->by_number, &number, sizeof number, (unsigned)number,
                          inode);
    return number == FUSE_ROOT_ID ? &inodes->root : inode;
}

static void destroy_inode(struct tfs_inodes *inodes, struct tfs_inode *inode)
{
    unhash(inodes, inode);
    HASH_DELETE(numbered, inodes->by_number, inode);
    DL_DELETE(inode->queue->first, inode);
    inode->queue->count--;
    free(inode);
}

/* The directories above it are in use too. */
static void mark_used(struct tfs_inodes *inodes, struct tfs_inode *inode)
{
    for (; inode != NULL && tfs_entry_in_view(&inode->entry);
         inode = find_by_number(inodes, inode->key.parent)) {
        DL_DELETE(inode->queue->first, inode);
        DL_APPEND(inode->queue->first, inode);
    }
}

/* An open file is passed over, and the next call goes on from there. */
static void trim(struct tfs_inodes *inodes, struct queue *queue)
{
    for (int tries = 0; tries < 2 && queue->count >= MAX_VIEW_INODES; tries++) {
        if (queue->first->opens == 0)
            destroy_inode(inodes, queue->first);
        else
            mark_used(inodes, queue->first);
    }
}

static struct tfs_inode *make_inode(struct tfs_inodes *inodes, const struct tfs_tree_entry *entry,
                                    struct name_key key, pid_t thread)
{
    struct tfs_inode *inode = calloc(1, sizeof *inode);
    if (inode == NULL)
        return NULL;
    init_inode(inode, inodes, entry);
    inode->key = key;
    inode->thread = thread;
    inode->number = ++inodes->last_number;
    HASH_ADD_BYHASHVALUE(numbered, inodes->by_number, number, sizeof inode->number,
                         (unsigned)inode->number, inode);
    if (inode->numbered.tbl == NULL) {
        free(inode);
        return NULL;
    }
    enum queue_kind kind = tfs_entry_is_directory(entry) ? VIEW_DIRECTORIES : VIEW_FILES;
    inode->queue = &inodes->queues[tfs_entry_in_view(entry) ? kind : LASTING];
    if (tfs_entry_in_view(entry))
        trim(inodes, inode->queue);
    /* If this runs out of memory, the name only gets another inode next time. */
    HASH_ADD_BYHASHVALUE(hh, inodes->by_name, key, sizeof key, (unsigned)key.serial, inode);
    DL_APPEND(inode->queue->first, inode);
    inode->queue->count++;
    return inode;
}

/* A new inode makes the kernel look the name up a second time. A thread that writes to one file
 * again and again is spared that: no other thread has been given its inode, so none can open it. */
static bool serves_again(const struct tfs_inode *inode, pid_t thread)
{
    return tfs_entry_is_directory(&inode->entry) ||
           (inode->entry.kind->target.type != NULL && inode->opens == 0 && thread != 0 &&
            inode->thread == thread);
}

static bool can_share(const struct tfs_inode *inode, pid_t thread, const struct stat *stat,
                      uint64_t last_digest)
{
    return inode->bound.digest != 0 && thread != 0 &&
           inode->bound_time.tv_sec == stat->st_mtim.tv_sec &&
           inode->bound_time.tv_nsec == stat->st_mtim.tv_nsec &&
           (last_digest != 0 ? last_digest == inode->bound.digest : inode->bound.tight) &&
           tfs_find_retrying(inode->inodes, thread) == NULL;
}

int tfs_inodes_look_up(struct tfs_inodes *inodes, fuse_ino_t parent,
                       const struct tfs_tree_site *site, struct stat *stat, fuse_ino_t *number,
                       struct tfs_error *error)
{
    struct name_key key = {parent, site->entry.serial};
    pid_t thread = site->caller->thread;
    uint64_t last_digest = tfs_site_last_digest(site);
    tfs_lock(&inodes->monitor);
    struct tfs_inode *inode = find_by_name(inodes, key);
    if (inode != NULL && can_share(inode, thread, stat, last_digest)) {
        stat->st_size = inode->bound_size;
    } else if (inode == NULL || !serves_again(inode, thread)) {
        unhash(inodes, inode);
        inode = make_inode(inodes, &site->entry, key, thread);
    }
    if (inode != NULL) {
        inode->lookups++;
        *number = inode->number;
        mark_used(inodes, inode);
    }
    tfs_unlock(&inodes->monitor);
    return inode != NULL ? 0 : tfs_no_memory(error);
}

static void drop_if_unused(struct tfs_inodes *inodes, struct tfs_inode *inode)
{
    if (inode->lookups == 0 && inode->opens == 0 && inode != &inodes->root)
        destroy_inode(inodes, inode);
}

void tfs_inodes_forget(struct tfs_inodes *inodes, fuse_ino_t number, uint64_t lookups)
{
    tfs_lock(&inodes->monitor);
    struct tfs_inode *inode = find_by_number(inodes, number);
    if (inode != NULL) {
        inode->lookups -= lookups;
        drop_if_unused(inodes, inode);
    }
    tfs_unlock(&inodes->monitor);
}

void tfs_inodes_retire(struct tfs_inodes *inodes, fuse_ino_t parent, uint64_t serial)
{
    tfs_lock(&inodes->monitor);
    unhash(inodes, find_by_name(inodes, (struct name_key){parent, serial}));
    tfs_unlock(&inodes->monitor);
}

bool tfs_inodes_entry(struct tfs_inodes *inodes, fuse_ino_t number, struct tfs_tree_entry *out)
{
    tfs_lock(&inodes->monitor);
    struct tfs_inode *inode = find_by_number(inodes, number);
    mark_used(inodes, inode);
    if (inode != NULL)
        *out = inode->entry;
    tfs_unlock(&inodes->monitor);
    return inode != NULL;
}

struct tfs_inode *tfs_inodes_retain(struct tfs_inodes *inodes, fuse_ino_t number)
{
    tfs_lock(&inodes->monitor);
    struct tfs_inode *inode = find_by_number(inodes, number);
    if (inode != NULL)
        inode->opens++;
    tfs_unlock(&inodes->monitor);
    return inode;
}

void tfs_inode_release(struct tfs_inode *inode)
{
    struct tfs_inodes *inodes = inode->inodes;
    tfs_lock(&inodes->monitor);
    if (--inode->opens == 0) {
        inode->rewriting = false;
        inode->made_table = false;
    }
    drop_if_unused(inodes, inode);
    tfs_unlock(&inodes->monitor);
}

const struct tfs_tree_entry *tfs_inode_entry(const struct tfs_inode *inode)
{
    return &inode->entry;
}

bool tfs_inode_is_being_written(struct tfs_inode *inode)
{
    tfs_lock(&inode->inodes->monitor);
    bool written = inode->opens > 1 && tfs_entry_is_writable(&inode->entry);
    tfs_unlock(&inode->inodes->monitor);
    return written;
}

void tfs_inode_begin_rewrite(struct tfs_inode *inode)
{
    inode->rewriting = true;
}

void tfs_inode_set_made_table(struct tfs_inode *inode)
{
    tfs_lock(&inode->inodes->monitor);
    inode->made_table = true;
    tfs_unlock(&inode->inodes->monitor);
}

bool tfs_inodes_made_table(struct tfs_inodes *inodes, fuse_ino_t number)
{
    tfs_lock(&inodes->monitor);
    struct tfs_inode *inode = find_by_number(inodes, number);
    bool made = inode != NULL && inode->made_table;
    tfs_unlock(&inodes->monitor);
    return made;
}

uint64_t tfs_inode_serial(const struct tfs_inode *inode)
{
    return inode->entry.serial ^ inode->rewriting;
}
