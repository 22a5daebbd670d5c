/* A group's own state at one entry, and its configurations, as we store them. These encodings are
 * ours and not libraft's, because they are permanent and must be decoded within bounds.
 *
 *     stamp          version:u8  index  term  configuration_index (varints)  configuration:slice
 *     configuration  count:varint, then for each server  id:varint  role:u8,
 *                    then unless it is 0  revision:varint
 */
#pragma once

#include "raftlog/raftlog.h"

#include <raft.h>

struct tfs_stamp {
    uint64_t index;
    uint64_t term;
    uint64_t configuration_index;
    struct tfs_slice configuration;
};

void tfs_stamp_encode(struct tfs_buffer *out, const struct tfs_stamp *stamp);
/* No bytes are the stamp of index 0. The configuration stays in `bytes`. */
int tfs_stamp_decode(struct tfs_slice bytes, struct tfs_stamp *stamp, struct tfs_error *error);

/* Only the revision is stored, and the ids and votes in their order. */
void tfs_configuration_encode(struct tfs_buffer *out, const struct tfs_membership *members);
/* False unless the ids are distinct and some member votes. */
bool tfs_configuration_decode(struct tfs_slice bytes, struct tfs_membership *members);
/* Sorts the ids, so that every founder makes the same bytes. */
void tfs_configuration_of(struct tfs_buffer *out, struct tfs_voters founders);

/* libraft wants a distinct address for each server. Real ones change, so it gets the id as text. */
struct tfs_raft_address {
    char text[sizeof "18446744073709551615"];
};

struct tfs_raft_address tfs_raft_address(uint64_t server_id);

/* Turns one of libraft's results into ours. */
int tfs_raft_check(int result, struct tfs_error *error);
