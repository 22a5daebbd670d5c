/* Takes the steps of a commit to the tablets that have a part in it. Private to this folder. */
#pragma once

#include "cluster/client/client_state.h"
#include "cluster/commit/commit.h"

/* One tablet's part of a batch. */
struct tfs_share {
    uint64_t tablet_id;
    uint64_t epoch;
    bool open;                      /* a bulk batch has begun there */
    const struct tfs_table *cut_by; /* if so, the oldest map by which its pieces were cut */
    struct tfs_buffer rows;         /* of a small batch, encoded; or else: */
    atomic_uint_least64_t pieces;   /* of a bulk one */
    uint64_t since;                 /* as in struct tfs_command */
    struct tfs_write_answer answer; /* the last */
    uint64_t skipped;
};

struct tfs_party {
    struct tfs_client *client;
    struct tfs_write_request request;    /* what every tablet is told */
    TFS_LIST(struct tfs_share *) shares; /* in partition order */
    int64_t patience_us;                 /* as for tfs_write_ask */
    uint64_t decider;                    /* 0 for the last share's tablet, if there are several */
    bool without_rows;                   /* the shares count as empty */
};

/* A new id, whose time is above those of the client's other batches and the versions it saw. */
struct tfs_batch_id tfs_client_next_batch(struct tfs_client *client);
void tfs_client_saw(struct tfs_client *client, uint64_t version);

/* Takes the commit's next step. `error` is set if the news has a code. */
struct tfs_commit_news tfs_party_step(struct tfs_party *party, const struct tfs_commit *commit,
                                      struct tfs_error *error);

/* Takes all of them. Unless the result is done or again, `error` has the cause, if there is one. */
void tfs_party_run(struct tfs_party *party, struct tfs_commit *commit, struct tfs_error *error);

/* Takes one step on every tablet at once. */
int tfs_party_tell(struct tfs_party *party, enum tfs_write_step step, struct tfs_error *error);
/* Takes it with the keys of each, which are waited for in partition order. It must hold none. */
int tfs_party_claim(struct tfs_party *party, enum tfs_write_step step, struct tfs_error *error);
