/* Start-up and shut-down. Opening only reads; what a crash left is tidied by collection. */
#include "engine/block/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

static int inherit_blocks(struct tfs_container *container, const struct tfs_block_entries *entries,
                          struct tfs_error *error)
{
    struct tfs_blocks *store = container->store;
    container->metadata_bytes = entries->intact_bytes;
    container->created_count = entries->list.count;
    for (size_t i = 0; i < entries->list.count; i++) {
        const struct tfs_block_entry *entry = &entries->list.items[i];
        if (entry->place.container != container->number)
            return tfs_fail(error, EIO, "it belongs to container %" PRIu64, entry->place.container);
        container->end = entry->place.offset + entry->place.length;
        store->next_id = TFS_MAX(store->next_id, entry->place.id + 1);
        if (!entry->live)
            continue;
        struct tfs_block *block = NULL;
        TFS_TRY(tfs_container_add(container, entry, &block, error));
        block->state = TFS_BLOCK_RECORDED;
        block->inherited = true;
    }
    return 0;
}

static void note_damage(struct tfs_container *container, const struct tfs_error *cause)
{
    container->salvaged = true;
    tfs_log(container->store->runtime, TFS_LOG_ERROR,
            "%s; the sound records are kept; check the disk", cause->message);
}

static int load_metadata(struct tfs_container *container, struct tfs_error *error)
{
    struct tfs_path path;
    struct tfs_buffer file = {0};
    struct tfs_block_entries entries = {0};
    TFS_TRY(tfs_container_path(container->store, container->number, ".metadata", &path, error));
    int code = tfs_file_load(container->store->runtime->env, path.text, &file, error);
    if (code == 0 && tfs_records_decode(tfs_buffer_slice(&file), &entries, error) != 0)
        code = tfs_context(error, "%s", path.text);
    if (entries.damaged) {
        note_damage(container, error);
        code = 0;
    }
    if (code == 0 && inherit_blocks(container, &entries, error) != 0)
        code = tfs_context(error, "%s", path.text);
    free(entries.list.items);
    tfs_buffer_destroy(&file);
    /* With no records, it was being made or removed. */
    return code == ENOENT ? 0 : code;
}

static int check_data(struct tfs_container *container, struct tfs_error *error)
{
    int code = tfs_container_check_header(container, error);
    if (code == EIO)
        note_damage(container, error);
    else
        TFS_TRY(code);
    TFS_TRY(tfs_file_size(container->data, &container->data_bytes, error));
    container->end = TFS_MAX(container->end, container->data_bytes);
    return 0;
}

static int load_container(struct tfs_blocks *store, uint64_t number, struct tfs_error *error)
{
    struct tfs_container *container = tfs_container_new(store, number);
    if (container == NULL)
        return tfs_no_memory(error);
    DL_APPEND(store->containers, container);
    store->next_container = number + 1;
    TFS_TRY(load_metadata(container, error));
    TFS_TRY(tfs_container_enter(container, error));
    int code = check_data(container, error);
    container->users--;
    return code;
}

static int check_has_data(struct tfs_blocks *store, uint64_t number, struct tfs_error *error)
{
    struct tfs_path path;
    struct tfs_file *file = NULL;
    TFS_TRY(tfs_container_path(store, number, ".data", &path, error));
    int code = tfs_file_open(store->runtime->env, path.text, TFS_OPEN_READ, &file, error);
    tfs_file_close(file);
    return code == ENOENT ? tfs_fail(error, EIO, "%s is missing", path.text) : code;
}

static int for_each_file(struct tfs_blocks *store, const char *suffix,
                         int (*visit)(struct tfs_blocks *, uint64_t number, struct tfs_error *),
                         struct tfs_error *error)
{
    uint64_t *numbers = NULL;
    size_t count = 0;
    int code = tfs_directory_numbers(store->runtime->env, store->directory, suffix, &numbers,
                                     &count, error);
    for (size_t i = 0; code == 0 && i < count; i++)
        code = visit(store, numbers[i], error);
    free(numbers);
    return code;
}

static int load(struct tfs_blocks *store, struct tfs_error *error)
{
    TFS_TRY(tfs_directory_make(store->runtime->env, store->directory, error));
    TFS_TRY(tfs_block_ids_load(store, &store->next_id, error));
    TFS_TRY(for_each_file(store, ".metadata", check_has_data, error));
    return for_each_file(store, ".data", load_container, error);
}

int tfs_blocks_open(struct tfs_runtime *runtime, const char *directory, struct tfs_blocks **out,
                    struct tfs_error *error)
{
    struct tfs_blocks *store = calloc(1, sizeof *store);
    if (store == NULL)
        return tfs_no_memory(error);
    store->runtime = runtime;
    store->directory = strdup(directory);
    store->next_container = 1;
    tfs_monitor_init(&store->growing, runtime->env);
    tfs_monitor_init(&store->recording, runtime->env);
    tfs_monitor_init(&store->lock, runtime->env);
    int code = store->directory == NULL ? tfs_no_memory(error) : load(store, error);
    if (code != 0) {
        tfs_blocks_destroy(store);
        return code;
    }
    *out = store;
    return 0;
}

static void reclaim_container(struct tfs_container *container)
{
    for (struct tfs_block *block = container->blocks; block != NULL; block = block->next) {
        if (block->inherited && tfs_reference_drop(&block->references))
            tfs_block_abandon(block);
        block->inherited = false;
    }
    container->unswept = container->has_garbage = true;
    container->store->has_garbage = true;
}

void tfs_blocks_reclaim(struct tfs_blocks *blocks)
{
    tfs_lock(&blocks->lock);
    bool damaged = blocks->block_missing;
    if (!damaged && blocks->containers != NULL) {
        for (struct tfs_container *each = blocks->containers; each != NULL; each = each->next)
            reclaim_container(each);
        struct tfs_container *last = blocks->containers->prev;
        if (blocks->active == NULL && last->live_count > 0)
            blocks->active = last;
    }
    tfs_unlock(&blocks->lock);
    if (damaged)
        tfs_log(blocks->runtime, TFS_LOG_WARNING,
                "a block is missing from %s, so nothing that was there at start-up will be freed; "
                "tabletfs check, with the node stopped, names what is damaged",
                blocks->directory);
}

void tfs_blocks_keep_all(struct tfs_blocks *blocks)
{
    tfs_lock(&blocks->lock);
    blocks->keep_all = true;
    tfs_unlock(&blocks->lock);
}

void tfs_blocks_destroy(struct tfs_blocks *blocks)
{
    if (blocks == NULL)
        return;
    for (struct tfs_container *each = blocks->containers, *next; each != NULL; each = next) {
        next = each->next;
        tfs_container_destroy(each);
    }
    free(blocks->directory);
    free(blocks);
}
