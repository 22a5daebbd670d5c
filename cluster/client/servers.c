/* A server's containers. */
#include "cluster/client/inspect.h"

#include "cluster/client/ask.h"

int tfs_client_containers(struct tfs_client *client, uint64_t server_id, struct tfs_arena *arena,
                          struct tfs_container_info **containers, size_t *count,
                          struct tfs_error *error)
{
    struct tfs_question question = {.operation = TFS_READ_CONTAINERS};
    struct tfs_buffer answer = {0};
    int code = tfs_client_ask_text(client, &question, &(struct tfs_subject){.server_id = server_id},
                                   &answer, error);
    struct tfs_cursor cursor = tfs_cursor_of(tfs_buffer_slice(&answer));
    if (code == 0)
        code = tfs_containers_decode(&cursor, arena, containers, count, error);
    tfs_buffer_destroy(&answer);
    return code;
}

int tfs_client_read_container(struct tfs_client *client, uint64_t server_id, uint64_t container,
                              uint64_t offset, void *data, size_t size, struct tfs_error *error)
{
    struct tfs_question question = {
        .operation = TFS_READ_CONTAINER_BYTES, .item = container, .offset = offset};
    return tfs_client_ask_bytes(client, question, &(struct tfs_subject){.server_id = server_id},
                                data, size, error);
}

int tfs_client_describe_container(struct tfs_client *client, uint64_t server_id, uint64_t container,
                                  struct tfs_buffer *out, struct tfs_error *error)
{
    struct tfs_question question = {.operation = TFS_READ_CONTAINER_METADATA, .item = container};
    return tfs_client_ask_text(client, &question, &(struct tfs_subject){.server_id = server_id},
                               out, error);
}
