/* A table of (id, n, note), for tests that spell out what it must hold. */
#pragma once

#include "unit/cluster/support/rig.h"

enum {
    LEDGER_ID,
    LEDGER_N,
    LEDGER_NOTE
};

/* One operation on `count` ids from `first`, each with the same n. */
struct ledger_lines {
    enum tfs_operation operation;
    int64_t first;
    size_t count;
    int64_t n;
    size_t note_bytes;
};

#define LEDGER_LINES(operation, first, count, n) \
    ((struct ledger_lines){operation, first, count, n, 0})
#define INSERT(first, count, n) LEDGER_LINES(TFS_INSERT, first, count, n)
#define UPSERT(first, count, n) LEDGER_LINES(TFS_UPSERT, first, count, n)
#define UPDATE(first, count, n) LEDGER_LINES(TFS_UPDATE, first, count, n)
#define INCREMENT(first, count, n) LEDGER_LINES(TFS_INCREMENT, first, count, n)
#define DELETE(first, count) LEDGER_LINES(TFS_DELETE, first, count, 0)

/* `history` is a duration, such as "7d". */
struct rig *ledger_create(const char *history, struct rig_options options);

struct tfs_batch *ledger_piece(const struct rig *rig, struct ledger_lines lines);

/* A small batch, and a bulk one of two groups. */
int ledger_try(struct rig *rig, struct ledger_lines lines, struct tfs_error *error);
int ledger_try_bulk(struct rig *rig, struct ledger_lines lines, struct tfs_error *error);
/* These must succeed. They return the table's version. */
uint64_t ledger_write(struct rig *rig, struct ledger_lines lines);
uint64_t ledger_bulk(struct rig *rig, struct ledger_lines lines);

/* A scan of id and n. */
struct tfs_source *ledger_scan(struct tfs_snapshot *snapshot);
/* Reads and destroys a scan. Rows are written as "1-3=5 7=2": ids, and their n. */
void ledger_expect_scan(struct tfs_source *source, const char *rows);
void ledger_expect(struct rig *rig, uint64_t version, const char *rows);
/* Reads every tablet. The ids must be those below `count`, each once; `n` gets the n of each. */
void ledger_read_all(struct tfs_snapshot *snapshot, int64_t *n, size_t count);

void ledger_flush(struct rig *rig);
/* Flushes, takes every step that has any benefit, and gives space back. */
void ledger_compact(struct rig *rig);
/* Merges the rowsets whose lowest ids are set in `lowest_ids`, as bits. */
void ledger_merge(struct rig *rig, uint64_t lowest_ids);

size_t ledger_rowsets(const struct rig *rig);
/* In all the undo or redo files. */
uint64_t ledger_changes(const struct rig *rig, enum tfs_part_kind kind);
