/* How a raftlog reaches other servers. It carries bytes, and knows nothing of what they mean. */
#pragma once

#include "base/network.h"

struct tfs_transport {
    /* Copies one packet, or drops it, without blocking or calling the raftlog. It is called from
     * any thread. Packets may be lost, repeated or reordered, but must arrive whole and unchanged.
     * One holds about 1 MiB at most, or else one entry or one snapshot. */
    void (*send)(struct tfs_transport *transport, uint64_t server_id, enum tfs_lane lane,
                 struct tfs_slice packet);
};
