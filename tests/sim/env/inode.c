#include "sim/env/inode.h"

#include "sim/env/disk.h"
#include "sim/env/world.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct sim_overwrite {
    uint64_t offset, size;
    uint64_t old_size; /* of the file */
    char *old_bytes;   /* of the range, as far as `old_size` */
};

struct sim_renaming {
    struct sim_entry old; /* with no inode if the name was free */
    bool joined;
};

struct sim_inode *sim_inode_create(struct sim_disk *disk, bool is_directory)
{
    struct sim_inode *inode = sim_allocate(sizeof *inode);
    *inode = (struct sim_inode){disk, 1, is_directory, .real_file = -1};
    return inode;
}

struct sim_inode *sim_inode_retain(struct sim_inode *inode)
{
    inode->references++;
    return inode;
}

static struct sim_entry make_entry(const char *name, struct sim_inode *inode)
{
    size_t size = strlen(name) + 1;
    return (struct sim_entry){memcpy(sim_allocate(size), name, size), inode};
}

static void destroy_entry(struct sim_entry entry)
{
    free(entry.name);
    sim_inode_release(entry.inode);
}

static void set_size(struct sim_inode *inode, uint64_t size, uint64_t punched_bytes)
{
    inode->disk->used_bytes -= inode->size - inode->punched_bytes;
    inode->size = size;
    inode->punched_bytes = TFS_MIN(punched_bytes, size);
    inode->disk->used_bytes += inode->size - inode->punched_bytes;
}

void sim_inode_release(struct sim_inode *inode)
{
    if (inode == NULL || --inode->references > 0)
        return;
    sim_inode_sync(inode);
    set_size(inode, 0, 0);
    for (size_t i = 0; i < inode->entries.count; i++)
        destroy_entry(inode->entries.items[i]);
    if (inode->real_file >= 0)
        close(inode->real_file);
    free(inode->entries.items);
    free(inode->renamings.items);
    free(inode->overwrites.items);
    free(inode->bytes);
    free(inode);
}

static void resize(struct sim_inode *inode, uint64_t size)
{
    if (size > inode->allocated_bytes) {
        inode->allocated_bytes = TFS_MAX(size, 4 * inode->allocated_bytes);
        inode->bytes = sim_reallocate(inode->bytes, inode->allocated_bytes);
    }
    if (size > inode->capacity) {
        memset(inode->bytes + inode->capacity, 0, size - inode->capacity);
        inode->capacity = size;
    }
    if (size < inode->size)
        memset(inode->bytes + size, 0, inode->size - size);
    set_size(inode, size, inode->punched_bytes);
}

static void remember(struct sim_inode *inode, uint64_t offset, uint64_t size)
{
    struct sim_overwrite overwrite = {offset, size, inode->size, NULL};
    if (offset < inode->size && size > 0) {
        size_t kept = TFS_MIN(size, inode->size - offset);
        overwrite.old_bytes = memcpy(sim_reallocate(NULL, kept), inode->bytes + offset, kept);
    }
    SIM_PUSH(&inode->overwrites, overwrite);
}

void sim_inode_write(struct sim_inode *inode, uint64_t offset, const void *data, uint64_t size)
{
    if (size == 0)
        return;
    remember(inode, offset, size);
    resize(inode, TFS_MAX(inode->size, offset + size));
    if (data != NULL)
        memcpy(inode->bytes + offset, data, size);
    else
        memset(inode->bytes + offset, 0, size);
}

void sim_inode_truncate(struct sim_inode *inode, uint64_t size)
{
    remember(inode, size, size < inode->size ? inode->size - size : 0);
    resize(inode, size);
}

void sim_inode_punch(struct sim_inode *inode, uint64_t offset, uint64_t size)
{
    size = offset < inode->size ? TFS_MIN(size, inode->size - offset) : 0;
    sim_inode_write(inode, offset, NULL, size);
    set_size(inode, inode->size, inode->punched_bytes + size);
}

static struct sim_entry *find_entry(const struct sim_inode *directory, const char *name)
{
    for (size_t i = 0; i < directory->entries.count; i++) {
        if (strcmp(directory->entries.items[i].name, name) == 0)
            return &directory->entries.items[i];
    }
    return NULL;
}

struct sim_inode *sim_inode_find(const struct sim_inode *directory, const char *name)
{
    const struct sim_entry *entry = find_entry(directory, name);
    return entry != NULL ? entry->inode : NULL;
}

/* Takes `entry`, and gives the one that it replaces. */
static struct sim_entry exchange(struct sim_inode *directory, struct sim_entry entry)
{
    struct sim_entry *found = find_entry(directory, entry.name);
    struct sim_entry old = found != NULL ? *found : make_entry(entry.name, NULL);
    if (found != NULL)
        *found = directory->entries.items[--directory->entries.count];
    if (entry.inode != NULL)
        SIM_PUSH(&directory->entries, entry);
    else
        free(entry.name);
    return old;
}

void sim_inode_link(struct sim_inode *directory, const char *name, struct sim_inode *inode,
                    bool joined)
{
    struct sim_entry entry = make_entry(name, inode != NULL ? sim_inode_retain(inode) : NULL);
    struct sim_renaming renaming = {exchange(directory, entry), joined};
    SIM_PUSH(&directory->renamings, renaming);
}

void sim_inode_sync(struct sim_inode *inode)
{
    for (size_t i = 0; i < inode->overwrites.count; i++)
        free(inode->overwrites.items[i].old_bytes);
    for (size_t i = 0; i < inode->renamings.count; i++)
        destroy_entry(inode->renamings.items[i].old);
    inode->overwrites.count = inode->renamings.count = 0;
}

static void undo(struct sim_inode *inode, const struct sim_overwrite *overwrite, uint64_t begin,
                 uint64_t end)
{
    memset(inode->bytes + begin, 0, end - begin);
    if (begin < overwrite->old_size)
        memcpy(inode->bytes + begin, overwrite->old_bytes + (begin - overwrite->offset),
               TFS_MIN(end, overwrite->old_size) - begin);
}

/* How many of the file's changes reached this sector. Runs of `1 << shift` sectors fare alike. */
static size_t reach(uint64_t salt, unsigned shift, uint64_t offset, size_t count)
{
    uint64_t bits = (salt + (offset / SIM_SECTOR_BYTES >> shift)) * UINT64_C(0x9e3779b97f4a7c15);
    return (((bits ^ (bits >> 32)) * UINT64_C(0xbf58476d1ce4e5b9)) >> 32) % (count + 1);
}

static void lose_bytes(struct sim_inode *inode, bool keep_size)
{
    static const unsigned shifts[] = {0, 0, 3, 40};
    size_t count = inode->overwrites.count;
    uint64_t salt = sim_random();
    unsigned shift = shifts[sim_below(TFS_COUNT(shifts))];
    size_t sized = keep_size || sim_one_in(2) ? count : sim_below(count);
    uint64_t size = sized < count ? inode->overwrites.items[sized].old_size : inode->size;
    resize(inode, inode->capacity);
    bool later_kept = false;
    for (size_t i = count; i-- > 0;) {
        const struct sim_overwrite *overwrite = &inode->overwrites.items[i];
        uint64_t end = overwrite->offset + overwrite->size;
        bool kept = false;
        bool lost = false;
        for (uint64_t at = overwrite->offset, next; at < end; at = next) {
            next = TFS_MIN(end, (at / SIM_SECTOR_BYTES + 1) * SIM_SECTOR_BYTES);
            bool loses = i >= reach(salt, shift, at, count);
            if (loses)
                undo(inode, overwrite, at, next);
            *(loses || at >= size ? &lost : &kept) = true;
        }
        if (lost)
            sim_count(kept ? SIM_TORN_WRITE : SIM_LOST_WRITE);
        if (lost && later_kept)
            sim_count(SIM_REORDERED_WRITE);
        later_kept |= kept;
    }
    resize(inode, size);
}

static void lose_names(struct sim_inode *directory)
{
    size_t kept = sim_below(directory->renamings.count + 1);
    for (bool joined = false; directory->renamings.count > kept || joined;) {
        struct sim_renaming renaming = directory->renamings.items[--directory->renamings.count];
        destroy_entry(exchange(directory, renaming.old));
        joined = renaming.joined;
        sim_count(SIM_LOST_NAME);
    }
}

void sim_inode_lose(struct sim_inode *inode, bool keep_size)
{
    if (inode->overwrites.count > 0)
        lose_bytes(inode, keep_size);
    if (inode->renamings.count > 0)
        lose_names(inode);
    sim_inode_sync(inode);
    for (size_t i = 0; i < inode->entries.count; i++)
        sim_inode_lose(inode->entries.items[i].inode, keep_size);
}
