/* Decides how far back a tablet can be read. It counts only time that the node has been running,
 * so no wall clock, however wrong, can make it drop the past early. It has no lock of its own. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum {
    TFS_HISTORY_MARKS = 64
};

/* Keeps a version readable. */
struct tfs_pin {
    uint64_t version;
    bool lost; /* it could not be kept after all */
    struct tfs_pin *prev, *next;
};

/* Every version here is that of a commit, or of the tablet's making. */
struct tfs_history {
    uint64_t oldest; /* that a new reader may ask for */
    uint64_t floor;  /* the same, or an older one that is pinned */
    /* When each of some versions was already the newest, on the monotonic clock; oldest first. */
    struct {
        uint64_t version;
        int64_t time_us;
    } marks[TFS_HISTORY_MARKS + 2];
    size_t mark_count;
    struct tfs_pin *pins;
};

/* Call it often. The past outlasts `length_us` by a 64th of that, and the time between calls. */
void tfs_history_advance(struct tfs_history *history, int64_t length_us, uint64_t newest_version,
                         int64_t now_us);

/* The version must not be below the floor. */
void tfs_history_pin(struct tfs_history *history, struct tfs_pin *pin, uint64_t version);
void tfs_history_unpin(struct tfs_history *history, struct tfs_pin *pin);

/* Takes on the past of `other`, which has no pins. Its own pins stay, and may be lost. */
void tfs_history_replace(struct tfs_history *history, const struct tfs_history *other);

/* Marks are stored as their ages. */
void tfs_history_encode(struct tfs_buffer *out, const struct tfs_history *history, int64_t now_us);
void tfs_history_decode(struct tfs_cursor *cursor, struct tfs_history *history, int64_t now_us);
