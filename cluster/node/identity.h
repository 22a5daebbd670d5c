/* The file that makes a directory a server's. */
#pragma once

#include "base/env.h"
#include "base/frame.h"

struct tfs_identity {
    uint64_t server_id;
    uint64_t cluster_id;
    bool ready; /* the directory was completely made, so what is missing from it has been lost */
};

/* Gives an empty directory a new identity, which is not ready. EINVAL if it has other files. */
int tfs_identity_load(struct tfs_env *env, const char *directory, struct tfs_identity *identity,
                      struct tfs_error *error);
int tfs_identity_save(struct tfs_env *env, const char *directory,
                      const struct tfs_identity *identity, struct tfs_error *error);
