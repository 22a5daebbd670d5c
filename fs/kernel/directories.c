/* Open directories. */
#include "fs/kernel/inodes.h"

#include <stdlib.h>
#include <unistd.h>

struct directory {
    struct tfs_handle handle;
    struct tfs_monitor monitor; /* a READDIR may overtake one that was interrupted */
    struct tfs_buffer entries;  /* as READDIR gives them, listed when offset 0 was last read */
};

struct listing {
    struct tfs_visitor visitor;
    struct tfs_fuse_request *request;
    struct tfs_buffer *entries;
};

static void destroy_directory(struct tfs_handle *handle)
{
    struct directory *directory = TFS_CONTAINER(handle, struct directory, handle);
    tfs_buffer_destroy(&directory->entries);
    free(directory);
}

static int open_directory(struct tfs_fuse_request *request, struct fuse_file_info *info)
{
    TFS_TRY(tfs_site_authorise(&request->site, R_OK, &request->error));
    struct directory *directory = calloc(1, sizeof *directory);
    if (directory == NULL)
        return ENOMEM;
    directory->handle.destroy = destroy_directory;
    tfs_monitor_init(&directory->monitor, request->session->monitor.env);
    tfs_handle_attach(request->session, &directory->handle, info);
    if (fuse_reply_open(request->fuse, info) != 0)
        tfs_handle_destroy(request->session, &directory->handle);
    return 0;
}

static void on_opendir(fuse_req_t fuse, fuse_ino_t inode, struct fuse_file_info *info)
{
    struct tfs_fuse_request request;
    int code = tfs_fuse_request_enter_afresh(&request, fuse, inode);
    tfs_fuse_request_end(&request, code != 0 ? code : open_directory(&request, info));
}

static int add_entry(struct listing *listing, const char *name, const struct tfs_tree_entry *entry)
{
    fuse_req_t fuse = listing->request->fuse;
    struct stat stat = {.st_ino = entry->serial,
                        .st_mode = tfs_entry_is_directory(entry) ? S_IFDIR : S_IFREG};
    size_t size = fuse_add_direntry(fuse, NULL, 0, name, NULL, 0);
    char *room = tfs_buffer_reserve(listing->entries, size);
    if (room == NULL)
        return ENOMEM;
    listing->entries->size += size;
    fuse_add_direntry(fuse, room, size, name, &stat, (off_t)listing->entries->size);
    return 0;
}

static int visit(struct tfs_visitor *visitor, const char *name, const struct tfs_tree_entry *entry)
{
    struct listing *listing = TFS_CONTAINER(visitor, struct listing, visitor);
    return tfs_site_hides(&listing->request->site, entry) ? 0 : add_entry(listing, name, entry);
}

static int list(struct tfs_fuse_request *request, struct tfs_buffer *entries)
{
    struct listing listing = {{visit}, request, entries};
    struct tfs_tree_entry parent = request->site.entry;
    parent.serial = parent.parent_serial;
    tfs_buffer_destroy(entries);
    TFS_TRY(add_entry(&listing, ".", &request->site.entry));
    TFS_TRY(add_entry(&listing, "..", &parent));
    return tfs_site_list(&request->site, &listing.visitor, &request->error);
}

/* The kernel ignores an entry that is cut short, and asks for it again. */
static int copy_entries(struct tfs_fuse_request *request, struct tfs_buffer *entries, size_t offset,
                        size_t size, struct tfs_buffer *reply)
{
    if (offset == 0 || entries->size == 0)
        TFS_TRY(list(request, entries));
    if (offset < entries->size)
        tfs_buffer_put(reply, entries->data + offset, TFS_MIN(size, entries->size - offset));
    return reply->failed ? ENOMEM : 0;
}

/* The reply is a copy, because the directory may be released before the call that sends it has
 * returned. */
static void on_readdir(fuse_req_t fuse, fuse_ino_t inode, size_t size, off_t offset,
                       struct fuse_file_info *info)
{
    struct directory *directory = TFS_CONTAINER(tfs_handle_of(info), struct directory, handle);
    struct tfs_buffer reply = {0};
    struct tfs_fuse_request request;
    int code = tfs_fuse_request_enter(&request, fuse, inode);
    tfs_lock(&directory->monitor);
    if (code == 0)
        code = copy_entries(&request, &directory->entries, (size_t)offset, size, &reply);
    tfs_unlock(&directory->monitor);
    if (code == 0)
        fuse_reply_buf(fuse, reply.data, reply.size);
    tfs_buffer_destroy(&reply);
    tfs_fuse_request_end(&request, code);
}

void tfs_handle_directories(struct fuse_lowlevel_ops *operations)
{
    operations->opendir = on_opendir;
    operations->readdir = on_readdir;
    operations->releasedir = tfs_handle_release;
}
