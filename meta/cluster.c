#include "meta/cluster.h"

#include <stdlib.h>

const struct tfs_holder *tfs_placement_find(const struct tfs_placement *placement,
                                            uint64_t server_id)
{
    for (size_t i = 0; i < placement->count; i++)
        if (placement->members[i].server_id == server_id)
            return &placement->members[i];
    return NULL;
}

bool tfs_placement_is_senior(const struct tfs_placement *placement, const struct tfs_holder *member)
{
    for (size_t i = 0; i < placement->count; i++)
        if (placement->members[i].since < member->since)
            return false;
    return true;
}

void tfs_placement_encode(struct tfs_buffer *out, const struct tfs_placement *placement)
{
    tfs_buffer_put_varint(out, placement->count);
    for (size_t i = 0; i < placement->count; i++) {
        tfs_buffer_put_varint(out, placement->members[i].server_id);
        tfs_buffer_put_varint(out, placement->members[i].since);
        tfs_buffer_put_u8(out, placement->members[i].leaving);
    }
    tfs_buffer_put_varint(out, placement->generation);
    tfs_buffer_put_u8(out, placement->moving);
}

void tfs_placement_decode(struct tfs_cursor *cursor, struct tfs_placement *placement)
{
    *placement = (struct tfs_placement){0};
    size_t count = tfs_cursor_count(cursor);
    cursor->failed |= count > TFS_MAX_PLACED;
    while (!cursor->failed && placement->count < count) {
        struct tfs_holder member = {.server_id = tfs_cursor_varint(cursor)};
        member.since = tfs_cursor_varint(cursor);
        member.leaving = tfs_cursor_u8(cursor) != 0;
        cursor->failed |= member.server_id == 0 || tfs_placement_find(placement, member.server_id);
        placement->members[placement->count++] = member;
    }
    placement->generation = tfs_cursor_varint(cursor);
    placement->moving = tfs_cursor_u8(cursor) != 0;
}

struct tfs_server_record *tfs_cluster_find(const struct tfs_cluster *cluster, uint64_t server_id)
{
    for (size_t i = 0; i < cluster->servers.count; i++)
        if (cluster->servers.items[i].id == server_id)
            return &cluster->servers.items[i];
    return NULL;
}

int tfs_cluster_copy(struct tfs_cluster *to, const struct tfs_cluster *from,
                     struct tfs_error *error)
{
    struct tfs_cluster copy = {.revision = from->revision, .masters = from->masters};
    TFS_TRY(TFS_RESERVE(&copy.servers, from->servers.count + 1, error));
    for (size_t i = 0; i < from->servers.count; i++)
        copy.servers.items[copy.servers.count++] = from->servers.items[i];
    tfs_cluster_destroy(to);
    *to = copy;
    return 0;
}

void tfs_cluster_destroy(struct tfs_cluster *cluster)
{
    free(cluster->servers.items);
    *cluster = (struct tfs_cluster){0};
}

void tfs_cluster_encode(struct tfs_buffer *out, const struct tfs_cluster *cluster)
{
    tfs_buffer_put_varint(out, cluster->revision);
    tfs_buffer_put_varint(out, cluster->servers.count);
    for (size_t i = 0; i < cluster->servers.count; i++) {
        const struct tfs_server_record *server = &cluster->servers.items[i];
        tfs_buffer_put_varint(out, server->id);
        tfs_buffer_put_slice(out, tfs_slice_of(server->address));
        tfs_buffer_put_u8(out, server->may_be_master);
        tfs_buffer_put_u8(out, server->replaced);
        tfs_buffer_put_u8(out, server->drained);
    }
    tfs_placement_encode(out, &cluster->masters);
}

void tfs_address_decode(struct tfs_cursor *cursor, char address[TFS_ADDRESS_BYTES])
{
    struct tfs_slice text = tfs_cursor_slice(cursor);
    cursor->failed |= text.size >= TFS_ADDRESS_BYTES;
    memset(address, 0, TFS_ADDRESS_BYTES);
    if (!cursor->failed)
        memcpy(address, text.data, text.size);
}

int tfs_cluster_decode(struct tfs_cursor *cursor, struct tfs_cluster *cluster,
                       struct tfs_error *error)
{
    *cluster = (struct tfs_cluster){.revision = tfs_cursor_varint(cursor)};
    size_t count = tfs_cursor_count(cursor);
    cursor->failed |= count > TFS_MAX_SERVERS;
    for (size_t i = 0; i < count && !cursor->failed; i++) {
        struct tfs_server_record server = {.id = tfs_cursor_varint(cursor)};
        tfs_address_decode(cursor, server.address);
        server.may_be_master = tfs_cursor_u8(cursor) != 0;
        server.replaced = tfs_cursor_u8(cursor) != 0;
        server.drained = tfs_cursor_u8(cursor) != 0;
        TFS_TRY(TFS_PUSH(&cluster->servers, server, error));
    }
    tfs_placement_decode(cursor, &cluster->masters);
    return tfs_cursor_check(cursor, "the list of servers", error);
}
