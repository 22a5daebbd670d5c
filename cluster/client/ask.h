/* Puts questions to the read service. Private to this folder. */
#pragma once

#include "cluster/client/client_state.h"
#include "cluster/read/protocol.h"

struct tfs_subject {
    uint64_t tablet_id;
    uint64_t epoch; /* that it must be in, or 0 */
    uint64_t hold_id;
    uint64_t server_id; /* to ask first, or 0; a poll sets it to the one that answered */
    uint64_t shunned;   /* a server that a poll asks last, or 0 */

    /* A poll's. */
    bool answered;
    bool refused; /* by a replica that should have answered */
    bool heard;   /* some server gave some reply */
    size_t asked_count;
    uint64_t asked[TFS_MAX_MEMBERS + 1];
    uint64_t asking;
};

/* Takes the answer for subject `index`. The poll checks the cursor afterwards. */
typedef int tfs_answer_taker(void *context, size_t index, struct tfs_cursor *answer,
                             struct tfs_error *error);

/* One question to many tablets. Those on one server travel together, and servers are asked at once.
 */
struct tfs_poll {
    struct tfs_client *client;
    struct tfs_question question;
    struct tfs_subject *subjects; /* those that are `answered` are left alone */
    size_t count;
    int64_t deadline_us;    /* 0 for `timeout=` */
    bool of_one_server;     /* each subject's own server alone is asked, and may refuse */
    tfs_answer_taker *take; /* may be NULL */
    void *context;
};

/* Asks each tablet's replicas in turn, once. Tablets for which none is available are left
 * unanswered; it fails only if one has a replica that refuses, and no other that answers. */
int tfs_poll_once(struct tfs_poll *poll, struct tfs_error *error);
/* Waits for one subject's answer. ENOENT if the tablet is gone. */
int tfs_poll_wait(struct tfs_poll *poll, size_t index, struct tfs_error *error);
/* Waits for every answer. */
int tfs_poll_all(struct tfs_poll *poll, struct tfs_error *error);

/* Asks the subject's server alone, and waits for as long as that server lives. A failure to reach
 * it is TFS_ELSEWHERE. `answer` points into `reply`, which the caller destroys. */
int tfs_client_ask(struct tfs_client *client, const struct tfs_question *question,
                   const struct tfs_subject *subject, struct tfs_buffer *reply,
                   struct tfs_cursor *answer, struct tfs_error *error);
/* The same, appending the answer to `out`. Here and below, such a failure is EIO. */
int tfs_client_ask_text(struct tfs_client *client, const struct tfs_question *question,
                        const struct tfs_subject *subject, struct tfs_buffer *out,
                        struct tfs_error *error);
/* Reads `size` bytes from the question's offset, in as many requests as that takes. */
int tfs_client_ask_bytes(struct tfs_client *client, struct tfs_question question,
                         const struct tfs_subject *subject, void *data, size_t size,
                         struct tfs_error *error);

/* Of one job, which any replica can do. Zero it. */
struct tfs_losses {
    size_t count;
    int64_t deadline_us;
};

/* Takes a TFS_ELSEWHERE, and returns 0 if the job should be tried again. Once every replica can
 * have had its turn, it pauses each time, and after `timeout=` more it returns ETIMEDOUT. */
int tfs_client_bear_loss(struct tfs_client *client, struct tfs_losses *losses,
                         struct tfs_error *error);

/* For what only one server can answer. */
static inline int tfs_no_other_server(int code, struct tfs_error *error)
{
    return code == TFS_ELSEWHERE ? error->code = EIO : code;
}

/* The read service in this process, if that is the server's. */
static inline struct tfs_reads *tfs_client_own_reads(struct tfs_client *client, uint64_t server_id)
{
    return client->node != NULL && client->node->server->id == server_id ? client->node->reads
                                                                         : NULL;
}

/* Appends to a request that has its question and its count. */
static inline void tfs_subject_encode(struct tfs_buffer *out, uint64_t tablet_id, uint64_t epoch,
                                      uint64_t hold_id)
{
    tfs_buffer_put_varint(out, tablet_id);
    tfs_buffer_put_varint(out, epoch);
    tfs_buffer_put_u64(out, hold_id);
}
