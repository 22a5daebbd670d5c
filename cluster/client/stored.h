/* Makes the stored parts of inspect.h. Private to this folder. */
#pragma once

#include "cluster/client/ask.h"
#include "cluster/client/inspect.h"
#include "cluster/client/leases.h"

struct tfs_stored_origin {
    uint64_t tablet_id;
    uint64_t length; /* of the block */
};

/* The question is a TFS_READ_PART or a TFS_READ_TWIN, but for its `new_hold_id`. */
int tfs_stored_open(struct tfs_client *client, struct tfs_stored_origin origin,
                    struct tfs_question question, struct tfs_subject subject,
                    struct tfs_stored **out, struct tfs_error *error);
