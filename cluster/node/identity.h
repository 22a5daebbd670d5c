/* The file that makes a directory a server's, and says what it knows of its cluster. */
#pragma once

#include "base/env.h"
#include "base/frame.h"
#include "meta/catalog.h"
#include "raftlog/raftlog.h"

struct tfs_identity {
    uint64_t server_id;
    uint64_t cluster_id; /* 0 until it has founded or joined one */
    bool may_be_master;  /* it was among the masters at its first start */
    bool has_catalog;    /* so a missing one has been lost */
    /* It has made every replica that it was given up to this point in the catalog. A missing
     * one has been lost, and a catalog that does not follow from it is not to be believed. */
    struct tfs_catalog_point reconciled;
    struct tfs_voters founders; /* of the catalog's group, if it was among them */
    struct tfs_cluster cluster; /* so that it can find its peers with no master */
};

/* Gives an empty directory a new identity. EINVAL if it has other files. The caller destroys
 * `identity->cluster`, after a failure too. */
int tfs_identity_load(struct tfs_env *env, const char *directory, struct tfs_identity *identity,
                      struct tfs_error *error);
int tfs_identity_save(struct tfs_env *env, const char *directory,
                      const struct tfs_identity *identity, struct tfs_error *error);
/* Only reads it. ENOENT if there is none. The file holds it twice, and is `flawed` if either copy
 * is damaged. */
int tfs_identity_read(struct tfs_env *env, const char *directory, struct tfs_identity *identity,
                      bool *flawed, struct tfs_error *error);
/* Saves it if the file is damaged or missing. */
int tfs_identity_mend(struct tfs_runtime *runtime, const char *directory,
                      const struct tfs_identity *identity, struct tfs_error *error);
/* Durably ends the server. The next load sets its files aside, and makes a new identity. */
int tfs_identity_disown(struct tfs_env *env, const char *directory, struct tfs_error *error);
