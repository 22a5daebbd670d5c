#include "raftlog/group/stamp.h"

#include "base/cursor.h"
#include "base/frame.h"
#include "base/order.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    STAMP_VERSION = 1
};

/* These numbers are stored. */
enum role {
    VOTER,
    LEARNER
};

void tfs_stamp_encode(struct tfs_buffer *out, const struct tfs_stamp *stamp)
{
    tfs_buffer_put_u8(out, STAMP_VERSION);
    tfs_buffer_put_varint(out, stamp->index);
    tfs_buffer_put_varint(out, stamp->term);
    tfs_buffer_put_varint(out, stamp->configuration_index);
    tfs_buffer_put_slice(out, stamp->configuration);
}

int tfs_stamp_decode(struct tfs_slice bytes, struct tfs_stamp *stamp, struct tfs_error *error)
{
    *stamp = (struct tfs_stamp){0};
    if (bytes.size == 0)
        return 0;
    struct tfs_cursor cursor = tfs_cursor_of(bytes);
    unsigned version = tfs_cursor_u8(&cursor);
    if (version != STAMP_VERSION)
        return tfs_fail(error, ENOTSUP, "snapshot stamp version %u is unknown; " TFS_USE_NEWER,
                        version);
    stamp->index = tfs_cursor_varint(&cursor);
    stamp->term = tfs_cursor_varint(&cursor);
    stamp->configuration_index = tfs_cursor_varint(&cursor);
    stamp->configuration = tfs_cursor_slice(&cursor);
    cursor.failed |= cursor.left > 0 || stamp->term == 0 || stamp->configuration_index == 0 ||
                     stamp->configuration_index > stamp->index ||
                     !tfs_configuration_decode(stamp->configuration, &(struct tfs_membership){0});
    return tfs_cursor_check(&cursor, "the snapshot's stamp", error);
}

void tfs_configuration_encode(struct tfs_buffer *out, const struct tfs_membership *members)
{
    tfs_buffer_put_varint(out, members->count);
    for (size_t i = 0; i < members->count; i++) {
        tfs_buffer_put_varint(out, members->items[i].id);
        tfs_buffer_put_u8(out, members->items[i].votes ? VOTER : LEARNER);
    }
    if (members->revision != 0)
        tfs_buffer_put_varint(out, members->revision);
}

bool tfs_configuration_decode(struct tfs_slice bytes, struct tfs_membership *members)
{
    struct tfs_cursor cursor = tfs_cursor_of(bytes);
    uint64_t count = tfs_cursor_varint(&cursor);
    bool has_voter = false;
    *members = (struct tfs_membership){.count = count <= TFS_MAX_GROUP_SIZE ? count : 0};
    for (size_t i = 0; i < members->count; i++) {
        uint64_t id = tfs_cursor_varint(&cursor);
        uint8_t role = tfs_cursor_u8(&cursor);
        cursor.failed |= id == 0 || role > LEARNER;
        for (size_t j = 0; j < i; j++)
            cursor.failed |= members->items[j].id == id;
        members->items[i] = (struct tfs_group_member){.id = id, .votes = role == VOTER};
        has_voter |= role == VOTER;
    }
    members->revision = cursor.left > 0 ? tfs_cursor_varint(&cursor) : 0;
    return has_voter && !cursor.failed && cursor.left == 0;
}

void tfs_configuration_of(struct tfs_buffer *out, struct tfs_voters founders)
{
    struct tfs_membership members = {.count = founders.count};
    qsort(founders.ids, founders.count, sizeof *founders.ids, tfs_compare_u64);
    for (size_t i = 0; i < founders.count; i++)
        members.items[i] = (struct tfs_group_member){.id = founders.ids[i], .votes = true};
    tfs_configuration_encode(out, &members);
}

struct tfs_raft_address tfs_raft_address(uint64_t server_id)
{
    struct tfs_raft_address address;
    snprintf(address.text, sizeof address.text, "%" PRIu64, server_id);
    return address;
}

int tfs_raft_check(int result, struct tfs_error *error)
{
    if (result == 0)
        return 0;
    if (result == RAFT_NOMEM)
        return tfs_no_memory(error);
    return tfs_fail(error, EIO, "Raft: %s", raft_strerror(result));
}
