/* Brings a lagging or new replica up to date. Raft carries the leader's manifest, and the replica
 * then asks for the blocks that it names, a stretch at a time, through TFS_SERVICE_COPY.
 *
 *     request  1:u8  tablet_id  block_id  offset (varints)
 *     reply    block_length:varint  crc:u32  up to 1 MiB of the block
 *
 * A damaged replica may ask for one page, of any block that has it in the same place.
 *
 *     request  2:u8  tablet_id  block_length  offset (varints)  size:u32  crc:u32
 *     reply    the page
 */
#pragma once

#include "base/monitor.h"
#include "cluster/route/router.h"
#include "engine/cfile/cfile.h"
#include "engine/tablet/tablet.h"

/* Blocks are held for a copy until it has been silent for this long. */
#define TFS_COPY_LEASE_US (30 * TFS_SECOND_US)

/* The blocks of one manifest that was given, by id. */
struct tfs_offer {
    tfs_block_list blocks;
    int64_t used_us;
};

struct tfs_copied {
    uint64_t their_id;
    struct tfs_block *block;
};

/* What the last install took from a server. The next one from there, after a failure or because the
 * log has moved on meanwhile, copies only what is new. */
struct tfs_haul {
    uint64_t server_id;
    TFS_LIST(struct tfs_copied) blocks; /* by their id */
    int64_t used_us;
};

/* One replica's side of its copies. All zero, with a lock, holds nothing. Safe from any thread. */
struct tfs_copier {
    struct tfs_monitor lock;
    struct tfs_offer offers[TFS_MAX_VOTERS];
    struct tfs_haul haul;
    atomic_bool holding;
};

/* Lets go of the blocks that have not been used since that monotonic time. Quick if it has none. */
void tfs_copier_expire(struct tfs_copier *copier, int64_t since_us);

/* As a machine's `give`. It keeps the blocks alive, whatever the tablet does next. */
int tfs_copier_give(struct tfs_copier *copier, struct tfs_tablet *tablet, struct tfs_buffer *stamp,
                    struct tfs_buffer *state, struct tfs_error *error);

enum {
    /* In place of a block's id, with a version as the offset: see tfs_ask_to_vouch. */
    TFS_COPY_VOUCH = 0
};

struct tfs_copy_request {
    uint64_t tablet_id, block_id, offset;
    struct tfs_page_claim page; /* in place of those two, unless its size is 0 */
};

void tfs_copy_request_encode(struct tfs_buffer *out, struct tfs_copy_request request);
int tfs_copy_request_decode(struct tfs_slice body, struct tfs_copy_request *request,
                            struct tfs_error *error);
/* ESTALE for a block that is not on offer. */
int tfs_copier_serve(struct tfs_copier *copier, struct tfs_copy_request request,
                     struct tfs_buffer *reply, struct tfs_error *error);

struct tfs_copy_source {
    struct tfs_router *router;
    uint64_t server_id;
    const atomic_bool *cancelled;
};

/* As a machine's `install`. */
int tfs_copier_install(struct tfs_copier *copier, struct tfs_tablet *tablet,
                       struct tfs_copy_source source, struct tfs_slice state,
                       struct tfs_error *error);

/* Leaves an empty one. */
void tfs_haul_destroy(struct tfs_haul *haul);

/* Answers a request for a page. */
int tfs_patch_serve(struct tfs_tablet *tablet, struct tfs_page_claim claim,
                    struct tfs_buffer *reply, struct tfs_error *error);
/* Durably restores those pages of the tablet's suspect blocks that the others have. EIO if some
 * damage is left. */
int tfs_patch_suspects(struct tfs_tablet *tablet, struct tfs_router *router,
                       struct tfs_members others, struct tfs_error *error);
