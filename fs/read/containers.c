/* The files of a server's containers. */
#include "fs/read/storage.h"

#include <inttypes.h>
#include <stdlib.h>

struct container_content {
    struct tfs_content content;
    struct tfs_client *client;
    uint64_t server_id;
    uint64_t number;
};

static int read_container(struct tfs_content *content, uint64_t offset, char *data, size_t size,
                          struct tfs_error *error)
{
    struct container_content *container = TFS_CONTAINER(content, struct container_content, content);
    return tfs_client_read_container(container->client, container->server_id, container->number,
                                     offset, data, size, error);
}

static void destroy_container(struct tfs_content *content)
{
    free(TFS_CONTAINER(content, struct container_content, content));
}

static int find_container_size(struct tfs_client *client, const struct tfs_storage_place *place,
                               struct tfs_arena *arena, uint64_t *size, struct tfs_error *error)
{
    struct tfs_container_info *containers;
    size_t count;
    TFS_TRY(tfs_client_containers(client, place->server_id, arena, &containers, &count, error));
    for (size_t i = 0; i < count; i++) {
        *size = containers[i].data_bytes;
        if (containers[i].number == place->container)
            return 0;
    }
    return tfs_fail(error, ENOENT, "there is no container %" PRIu64, place->container);
}

int tfs_open_container_data(struct tfs_client *client, const struct tfs_storage_place *place,
                            struct tfs_content **out, struct tfs_error *error)
{
    struct tfs_arena arena = {0};
    uint64_t size = 0;
    int code = find_container_size(client, place, &arena, &size, error);
    tfs_arena_destroy(&arena);
    TFS_TRY(code);
    struct container_content *container = malloc(sizeof *container);
    if (container == NULL)
        return tfs_no_memory(error);
    *container = (struct container_content){{size, read_container, destroy_container, NULL},
                                            client,
                                            place->server_id,
                                            place->container};
    *out = &container->content;
    return 0;
}

int tfs_open_container_metadata(struct tfs_client *client, const struct tfs_storage_place *place,
                                struct tfs_content **out, struct tfs_error *error)
{
    struct tfs_buffer text = {0};
    int code =
        tfs_client_describe_container(client, place->server_id, place->container, &text, error);
    return tfs_content_if_written(code, &text, out, error);
}
