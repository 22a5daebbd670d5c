/* The servers and their containers. */
#include "cluster/client/inspect.h"

#include "cluster/client/route.h"

#include <inttypes.h>

int tfs_client_servers(struct tfs_client *client, struct tfs_arena *arena, uint64_t **ids,
                       size_t *count, struct tfs_error *error)
{
    *ids = TFS_ARENA_NEW(arena, uint64_t, 1);
    if (*ids == NULL)
        return tfs_no_memory(error);
    **ids = client->node->server->id;
    *count = 1;
    return 0;
}

static int find_blocks(struct tfs_client *client, uint64_t server_id, struct tfs_blocks **out,
                       struct tfs_error *error)
{
    *out = client->node->server->home.blocks;
    if (server_id != client->node->server->id)
        return tfs_fail(error, ENOENT, "there is no server %" PRIu64, server_id);
    return 0;
}

int tfs_client_containers(struct tfs_client *client, uint64_t server_id, struct tfs_arena *arena,
                          struct tfs_container_info **containers, size_t *count,
                          struct tfs_error *error)
{
    struct tfs_blocks *blocks;
    TFS_TRY(find_blocks(client, server_id, &blocks, error));
    return tfs_blocks_containers(blocks, arena, containers, count, error);
}

int tfs_client_read_container(struct tfs_client *client, uint64_t server_id, uint64_t container,
                              uint64_t offset, void *data, size_t size, struct tfs_error *error)
{
    struct tfs_blocks *blocks;
    TFS_TRY(find_blocks(client, server_id, &blocks, error));
    return tfs_blocks_read_container(blocks, container, offset, data, size, error);
}

static void list_block(void *out, const struct tfs_block_record *record)
{
    tfs_buffer_printf(
        out, "%" PRIu64 ",%s,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%s\n",
        record->place.id, record->live ? "live" : "deleted", record->place.offset,
        record->place.length, record->label.table_id, record->label.tablet_id,
        record->label.rowset_id, record->label.part);
}

int tfs_client_describe_container(struct tfs_client *client, uint64_t server_id, uint64_t container,
                                  struct tfs_buffer *out, struct tfs_error *error)
{
    struct tfs_blocks *blocks;
    TFS_TRY(find_blocks(client, server_id, &blocks, error));
    tfs_buffer_printf(out, "block,state,offset,length,table,tablet,rowset,part\n");
    TFS_TRY(tfs_blocks_visit_container(blocks, container, list_block, out, error));
    return tfs_buffer_check(out, error);
}
