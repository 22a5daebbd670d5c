#include "cluster/master/census.h"

struct tfs_census_server *tfs_census_server(const struct tfs_census *census, uint64_t server_id)
{
    for (size_t i = 0; i < census->server_count; i++)
        if (census->servers[i].id == server_id)
            return &census->servers[i];
    return NULL;
}

void tfs_census_encode(struct tfs_buffer *out, const struct tfs_census *census)
{
    tfs_buffer_put_varint(out, census->server_count);
    for (size_t i = 0; i < census->server_count; i++) {
        const struct tfs_census_server *server = &census->servers[i];
        tfs_buffer_put_varint(out, server->id);
        tfs_buffer_put_slice(out, tfs_slice_of(server->address));
        tfs_buffer_put_u8(out, server->role);
        tfs_buffer_put_u8(out, server->up);
        tfs_buffer_put_u8(out, server->full);
        tfs_buffer_put_varint(out, server->tablets);
        tfs_buffer_put_varint(out, server->leaders);
        tfs_buffer_put_varint(out, server->bytes);
    }
    tfs_buffer_put_varint(out, census->tablet_count);
    for (size_t i = 0; i < census->tablet_count; i++) {
        const struct tfs_census_tablet *tablet = &census->tablets[i];
        tfs_buffer_put_varint(out, tablet->id);
        tfs_buffer_put_varint(out, tablet->table_id);
        tfs_buffer_put_varint(out, tablet->leader_id);
        tfs_placement_encode(out, &tablet->placement);
        tfs_buffer_put_varint(out, tablet->rows);
        tfs_buffer_put_varint(out, tablet->bytes);
        tfs_buffer_put_u8(out, tablet->health);
    }
}

static uint8_t decode_up_to(struct tfs_cursor *cursor, uint8_t most)
{
    uint8_t value = tfs_cursor_u8(cursor);
    cursor->failed |= value > most;
    return value;
}

static void decode_server(struct tfs_cursor *cursor, struct tfs_census_server *server)
{
    server->id = tfs_cursor_varint(cursor);
    tfs_address_decode(cursor, server->address);
    server->role = decode_up_to(cursor, TFS_ROLE_LEADER);
    server->up = tfs_cursor_u8(cursor) != 0;
    server->full = tfs_cursor_u8(cursor) != 0;
    server->tablets = tfs_cursor_varint(cursor);
    server->leaders = tfs_cursor_varint(cursor);
    server->bytes = tfs_cursor_varint(cursor);
}

static void decode_tablet(struct tfs_cursor *cursor, struct tfs_census_tablet *tablet)
{
    tablet->id = tfs_cursor_varint(cursor);
    tablet->table_id = tfs_cursor_varint(cursor);
    tablet->leader_id = tfs_cursor_varint(cursor);
    tfs_placement_decode(cursor, &tablet->placement);
    tablet->rows = tfs_cursor_varint(cursor);
    tablet->bytes = tfs_cursor_varint(cursor);
    tablet->health = decode_up_to(cursor, TFS_TABLET_UNAVAILABLE);
}

int tfs_census_decode(struct tfs_cursor *cursor, struct tfs_arena *arena, struct tfs_census *census,
                      struct tfs_error *error)
{
    census->server_count = tfs_cursor_count(cursor);
    census->servers = TFS_ARENA_NEW(arena, struct tfs_census_server, census->server_count);
    if (census->servers == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < census->server_count; i++)
        decode_server(cursor, &census->servers[i]);
    census->tablet_count = tfs_cursor_count(cursor);
    census->tablets = TFS_ARENA_NEW(arena, struct tfs_census_tablet, census->tablet_count);
    if (census->tablets == NULL)
        return tfs_no_memory(error);
    for (size_t i = 0; i < census->tablet_count; i++)
        decode_tablet(cursor, &census->tablets[i]);
    return tfs_cursor_check(cursor, "the master's list of servers and tablets", error);
}
