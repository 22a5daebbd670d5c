/* One container: its two files, its descriptor and its list of blocks. */
#include "engine/block/store.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

enum {
    MAX_OPEN_CONTAINERS = 24 /* but for those in use or unsynced */
};

int tfs_container_path(const struct tfs_blocks *store, uint64_t number, const char *suffix,
                       struct tfs_path *path, struct tfs_error *error)
{
    return tfs_path_format(path, error, "%s/%" PRIu64 "%s", store->directory, number, suffix);
}

struct tfs_container *tfs_container_new(struct tfs_blocks *store, uint64_t number)
{
    struct tfs_container *container = calloc(1, sizeof *container);
    if (container == NULL)
        return NULL;
    container->store = store;
    container->number = number;
    container->end = container->data_bytes = container->metadata_bytes = TFS_HEADER_BYTES;
    return container;
}

static void close_data(struct tfs_container *container)
{
    container->store->open_count -= container->data != NULL;
    tfs_file_close(container->data);
    container->data = NULL;
}

void tfs_container_destroy(struct tfs_container *container)
{
    if (container == NULL)
        return;
    while (container->blocks != NULL)
        tfs_container_drop(container, container->blocks);
    close_data(container);
    free(container);
}

static int make_file(struct tfs_blocks *store, uint64_t number, const char *suffix,
                     const struct tfs_format *format, struct tfs_error *error)
{
    struct tfs_path path;
    struct tfs_buffer header = {0};
    TFS_TRY(tfs_container_path(store, number, suffix, &path, error));
    tfs_header_put(&header, format);
    int code = tfs_buffer_check(&header, error);
    if (code == 0)
        code = tfs_file_replace(store->runtime->env, path.text, tfs_buffer_slice(&header), error);
    tfs_buffer_destroy(&header);
    return code;
}

static int remove_file(struct tfs_blocks *store, uint64_t number, const char *suffix,
                       struct tfs_error *error)
{
    struct tfs_path path;
    TFS_TRY(tfs_container_path(store, number, suffix, &path, error));
    return tfs_file_remove(store->runtime->env, path.text, error);
}

/* N.data is made first and removed last, so no crash leaves records without their data. */
int tfs_container_make_files(struct tfs_blocks *store, uint64_t number, struct tfs_error *error)
{
    int code = make_file(store, number, ".data", &tfs_container_data_format, error);
    if (code == 0)
        code = make_file(store, number, ".metadata", &tfs_container_metadata_format, error);
    struct tfs_error ignored;
    if (code != 0)
        tfs_container_remove_files(store, number, &ignored);
    return code;
}

int tfs_container_remove_files(struct tfs_blocks *store, uint64_t number, struct tfs_error *error)
{
    TFS_TRY(remove_file(store, number, ".metadata", error));
    TFS_TRY(tfs_directory_sync(store->runtime->env, store->directory, error));
    return remove_file(store, number, ".data", error);
}

/* An unsynced file stays open, because a write error may go unreported to a later descriptor. */
static bool close_least_used(struct tfs_blocks *store)
{
    struct tfs_container *oldest = NULL;
    for (struct tfs_container *each = store->containers; each != NULL; each = each->next)
        if (each->data != NULL && each->users == 0 && !each->unsynced &&
            (oldest == NULL || each->last_use < oldest->last_use))
            oldest = each;
    if (oldest != NULL)
        close_data(oldest);
    return oldest != NULL;
}

int tfs_container_enter(struct tfs_container *container, struct tfs_error *error)
{
    struct tfs_blocks *store = container->store;
    if (container->data == NULL) {
        while (store->open_count >= MAX_OPEN_CONTAINERS && close_least_used(store))
            continue;
        struct tfs_path path;
        TFS_TRY(tfs_container_path(store, container->number, ".data", &path, error));
        int code =
            tfs_file_open(store->runtime->env, path.text, TFS_OPEN_WRITE, &container->data, error);
        if (code != 0)
            return code == ENOENT ? tfs_fail(error, EIO, "%s is missing", path.text) : code;
        store->open_count++;
    }
    container->users++;
    container->last_use = ++store->use_clock;
    return 0;
}

void tfs_container_leave(struct tfs_container *container)
{
    if (--container->users == 0 && container->live_count == 0)
        tfs_wake_all(&container->store->lock);
}

int tfs_container_add(struct tfs_container *container, const struct tfs_block_entry *entry,
                      struct tfs_block **out, struct tfs_error *error)
{
    struct tfs_block *block = malloc(sizeof *block);
    if (block == NULL)
        return tfs_no_memory(error);
    *block = (struct tfs_block){.entry = *entry, .container = container, .references = 1};
    HASH_ADD(hh, container->store->by_id, entry.place.id, sizeof(uint64_t), block);
    if (!TFS_HASH_ADDED(block->hh)) {
        free(block);
        return tfs_no_memory(error);
    }
    DL_APPEND(container->blocks, block);
    if (container->unrecorded == NULL)
        container->unrecorded = block;
    container->live_count++;
    container->live_bytes += entry->place.length;
    *out = block;
    return 0;
}

void tfs_container_drop(struct tfs_container *container, struct tfs_block *block)
{
    assert(container->store->by_id != NULL);
    HASH_DEL(container->store->by_id, block);
    if (container->unrecorded == block)
        container->unrecorded = block->next;
    DL_DELETE(container->blocks, block);
    free(block);
}

int tfs_container_sync_file(struct tfs_blocks *store, struct tfs_file *file,
                            struct tfs_error *error)
{
    if (tfs_file_sync(file, error) == 0)
        return 0;
    /* The kernel may have dropped the pages, so a later fsync would prove nothing. */
    error->code = EIO;
    tfs_error_prefix(error, "no more blocks are written until a restart");
    store->failure = *error;
    return EIO;
}

/* A frame may follow only durable frames; otherwise a crash could look like damage. */
static int settle_metadata(struct tfs_container *container, struct tfs_file *file,
                           struct tfs_error *error)
{
    if (container->metadata_settled)
        return 0;
    TFS_TRY(tfs_file_truncate(file, container->metadata_bytes, error));
    return tfs_container_sync_file(container->store, file, error);
}

static int append_frame(struct tfs_container *container, struct tfs_file *file,
                        struct tfs_slice frame, struct tfs_error *error)
{
    TFS_TRY(settle_metadata(container, file, error));
    int code = tfs_file_write(file, container->metadata_bytes, frame.data, frame.size, error);
    if (code == 0)
        code = tfs_container_sync_file(container->store, file, error);
    container->metadata_settled = code == 0;
    struct tfs_error ignored;
    if (code == 0)
        container->metadata_bytes += frame.size;
    else /* The next process must not find in the page cache what the disk may lack. */
        tfs_file_truncate(file, container->metadata_bytes, &ignored);
    return code;
}

int tfs_container_record(struct tfs_container *container, struct tfs_buffer *frame,
                         struct tfs_error *error)
{
    struct tfs_path path;
    struct tfs_file *file = NULL;
    tfs_frame_end(frame, 0);
    TFS_TRY(tfs_buffer_check(frame, error));
    TFS_TRY(tfs_container_path(container->store, container->number, ".metadata", &path, error));
    TFS_TRY(tfs_file_open(container->store->runtime->env, path.text, TFS_OPEN_WRITE, &file, error));
    int code = append_frame(container, file, tfs_buffer_slice(frame), error);
    tfs_file_close(file);
    return code;
}
