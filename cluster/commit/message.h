/* The requests of TFS_SERVICE_WRITE, and their answers. Each is for the leader of one tablet, says
 * all that the leader needs, and may be repeated, there or on the next leader. */
#pragma once

#include "cluster/route/router.h"
#include "engine/tablet/command.h"

/* A leader lets go of a batch's keys, or asks its decider, when its writer is silent this long. */
#define TFS_BATCH_LEASE_US (1200 * TFS_MILLISECOND_US)
#define TFS_RENEW_EVERY_US (TFS_BATCH_LEASE_US / 5)

/* These numbers are sent, as are those of the enums below. */
enum tfs_write_step {
    TFS_STEP_CHECK = 1, /* reserves the keys of a small batch, and gives its verdict */
    TFS_STEP_STAGE,     /* takes a piece of a bulk batch; with none, begins the batch */
    TFS_STEP_LOCK,      /* as a check, but the keys are kept for as long as the lease */
    TFS_STEP_READY,     /* gives the verdict on a bulk batch */
    TFS_STEP_LOG,       /* commits the batch, or prepares it if another tablet decides */
    TFS_STEP_RELEASE,   /* gives up the keys, unless the batch is prepared */
    TFS_STEP_END,       /* the outcome: `command.version` is the commit's, or 0 */
    TFS_STEP_DECIDE,    /* gives the decider's version, or aborts the batch for good */
    TFS_STEP_FORGET,    /* tells the decider that every tablet has logged the outcome */
    TFS_STEP_ABANDON,   /* ends the lease now */
    TFS_STEP_RENEW,     /* a message, whose `command.participants` are tablets of this server. Its
                         * claim is TFS_CLAIM_INSIST if the batch has passed a check. */
    TFS_STEP_RECALL,    /* gives back a staged piece, after the answer, for the heirs of a split */
    TFS_STEPS_END
};

/* What to do if a rival has the keys. */
enum tfs_claim {
    TFS_CLAIM_WAIT,
    TFS_CLAIM_TRY,    /* answer TFS_PROGRESS_LOST */
    TFS_CLAIM_INSIST, /* take them from rivals that are not prepared, and wait for the others */
};

enum tfs_condition {
    TFS_CONDITION_NONE,
    TFS_CONDITION_MATCH,        /* each key has a row that matches the filter */
    TFS_CONDITION_MATCH_OR_NEW, /* each key has such a row, which counts as deleted, or none */
};

struct tfs_write_request {
    enum tfs_write_step step;
    uint64_t tablet_id;
    enum tfs_claim claim;
    bool whole; /* it wants every key of the tablet, as a replace does */
    enum tfs_condition condition;
    struct tfs_slice filter; /* as tfs_filter_encode gives it */
    /* The kind is TFS_COMMAND_WRITE or, for a bulk batch, TFS_COMMAND_COMMIT. `version` is the
     * least that it may take. `participants` are varints: the other tablets for the decider, and
     * the decider's servers for the others, who must find it even while the masters are down. To
     * recall, `batch` is `key:slice number index`, as for tfs_staged_recall_piece. */
    struct tfs_command command;
    struct tfs_buffer *piece; /* not sent: it gets the piece that is recalled, or is left empty */
};

enum tfs_progress {
    TFS_PROGRESS_DONE,
    TFS_PROGRESS_WORKING, /* ask again; so a wait for keys takes none of the wire's threads long */
    TFS_PROGRESS_STALLED, /* the same, but it waits for a majority, here or at a rival's decider */
    TFS_PROGRESS_LOST,
};

/* A refusal is a failure of the request. ENOLINK says that the leader lost its place with an entry
 * on the way. */
struct tfs_write_answer {
    enum tfs_progress progress;
    uint64_t version; /* proposed or committed; before that, the tablet's */
    uint64_t clock;   /* for `command.since` */
    uint64_t rows;    /* of the tablet */
    uint64_t skipped;
    bool in_doubt; /* not sent: an attempt that got no answer may have been logged, or may yet be */
};

void tfs_write_request_encode(struct tfs_buffer *out, const struct tfs_write_request *request);
/* Its slices point into `body`. */
int tfs_write_request_decode(struct tfs_slice body, struct tfs_write_request *request,
                             struct tfs_error *error);
void tfs_write_answer_encode(struct tfs_buffer *out, const struct tfs_write_answer *answer);

/* Asks the tablet's leader until it is done or lost. ETIMEDOUT after `patience_us` without
 * progress, or with 0 after `timeout=`. `in_doubt` is set even on failure. */
int tfs_write_ask(struct tfs_runtime *runtime, struct tfs_router *router,
                  const struct tfs_write_request *request, int64_t patience_us,
                  struct tfs_write_answer *answer, struct tfs_error *error);
