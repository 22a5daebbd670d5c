/* One file open for writing: it decides where batches begin and end, and which of them commit.
 * Safe from any thread. Calls return 0 or an errno, and put each refusal in `errors` once.
 *
 * Several processes may share the descriptor. `owner` stands for the table of descriptors that a
 * request came through, which is the same for all the threads of a process. */
#pragma once

#include "fs/write/sink.h"

struct tfs_writer;

int tfs_writer_create(struct tfs_fs *fs, uint64_t table_id, const struct tfs_target *target,
                      const struct tfs_view *view, const struct tfs_family_rights *rights,
                      bool truncate, struct tfs_writer **out, struct tfs_error *error);
/* Only this caller's close can put an empty cell. Anybody's fsync can. */
void tfs_writer_set_opener(struct tfs_writer *writer, const struct tfs_caller *caller);
/* Says that the table was made for this file, so a refusal that leaves it bare drops it. */
void tfs_writer_own_table(struct tfs_writer *writer);
/* Says that a caller was told ETIMEDOUT while its call goes on. After a write, nothing more commits
 * but a stream's complete lines. After a close or fsync, `errors` gets the result. Never waits. */
void tfs_writer_interrupt(struct tfs_writer *writer, bool in_write);
/* Commits nothing. */
void tfs_writer_destroy(struct tfs_writer *writer);

/* `offset` is TFS_AT_END, or after the first write must be where the last one ended. */
int tfs_writer_write(struct tfs_writer *writer, struct tfs_caller *caller, uint64_t owner,
                     uint64_t offset, struct tfs_slice bytes);

/* Says that the next write begins another file of the same batch. From then on, refusals are left
 * for tfs_writer_report, and not printed on the writer's terminal. ENOTTY unless it takes rows. */
int tfs_writer_next_file(struct tfs_writer *writer, enum tfs_syntax syntax, struct tfs_slice name);

/* Gives the tally of the batch, and the last refusal, whose message is empty if there was none. */
struct tfs_tally tfs_writer_report(struct tfs_writer *writer, struct tfs_error *refusal);

/* A size of 0 starts the file again. The only other size allowed is the one that it has. */
int tfs_writer_truncate(struct tfs_writer *writer, struct tfs_caller *caller, uint64_t size);

/* Commits the caller's batch, if it has one; under with/every, its complete lines. */
int tfs_writer_sync(struct tfs_writer *writer, struct tfs_caller *caller);

/* The same for a close, unless the caller is being killed or is exiting with a failure. Then
 * only with/every commits, and only complete lines. */
int tfs_writer_close(struct tfs_writer *writer, struct tfs_caller *caller, uint64_t owner);
