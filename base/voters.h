/* The one limit that the log and the engine share. */
#pragma once

enum {
    TFS_MAX_VOTERS = 5 /* of a Raft group, and so the most replicas that a tablet keeps */
};
