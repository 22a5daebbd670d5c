#include "raftlog/group/stamp.h"

#include "base/cursor.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    STAMP_VERSION = 1,
    MAX_SERVERS = 64
};

/* These numbers are stored. */
enum role {
    VOTER,
    STANDBY, /* follows the log, but has no vote */
    SPARE    /* does neither */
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
        return tfs_fail(error, ENOTSUP, "snapshot stamp version %u is unknown", version);
    stamp->index = tfs_cursor_varint(&cursor);
    stamp->term = tfs_cursor_varint(&cursor);
    stamp->configuration_index = tfs_cursor_varint(&cursor);
    stamp->configuration = tfs_cursor_slice(&cursor);
    cursor.failed |= cursor.left > 0 || stamp->term == 0 || stamp->configuration_index == 0 ||
                     stamp->configuration_index > stamp->index;
    return tfs_cursor_check(&cursor, "the snapshot's stamp", error);
}

int tfs_stamp_to_raft(const struct tfs_stamp *stamp, struct raft_snapshot_metadata *metadata,
                      struct tfs_error *error)
{
    metadata->index = stamp->index;
    metadata->term = stamp->term;
    metadata->configuration_index = stamp->configuration_index;
    return tfs_configuration_to_raft(stamp->configuration, &metadata->configuration, error);
}

static int compare_ids(const void *a, const void *b)
{
    return TFS_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

void tfs_configuration_of(struct tfs_buffer *out, uint64_t *voter_ids, size_t count)
{
    qsort(voter_ids, count, sizeof *voter_ids, compare_ids);
    tfs_buffer_put_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        tfs_buffer_put_varint(out, voter_ids[i]);
        tfs_buffer_put_u8(out, VOTER);
    }
}

static int add_servers(struct tfs_cursor *cursor, struct raft_configuration *out,
                       struct tfs_error *error)
{
    static const int roles[] = {
        [VOTER] = RAFT_VOTER, [STANDBY] = RAFT_STANDBY, [SPARE] = RAFT_SPARE};
    size_t count = tfs_cursor_count(cursor);
    cursor->failed |= count == 0 || count > MAX_SERVERS;
    for (size_t i = 0; i < count && !cursor->failed; i++) {
        uint64_t id = tfs_cursor_varint(cursor);
        uint8_t role = tfs_cursor_u8(cursor);
        struct tfs_raft_address address = tfs_raft_address(id);
        if (cursor->failed || id == 0 || role >= TFS_COUNT(roles))
            cursor->failed = true;
        else
            TFS_TRY(
                tfs_raft_check(raft_configuration_add(out, id, address.text, roles[role]), error));
    }
    return tfs_cursor_check(cursor, "the group's configuration", error);
}

int tfs_configuration_to_raft(struct tfs_slice bytes, struct raft_configuration *out,
                              struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(bytes);
    raft_configuration_init(out);
    int code = add_servers(&cursor, out, error);
    if (code != 0)
        raft_configuration_close(out);
    return code;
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
