/* What one text file shows: a snapshot, some of its columns and a format. It is immutable, so any
 * number of threads may scan it. */
#pragma once

#include "cluster/client/snapshot.h"
#include "fs/read/rows.h"
#include "fs/read/text_format.h"

struct tfs_text_query {
    struct tfs_runtime *runtime;
    struct tfs_turns *scans; /* or NULL */
    struct tfs_text_format format;
    struct tfs_snapshot *snapshot;
    struct tfs_scan_spec spec; /* of every key */
    const char **names;        /* one for each of the spec's columns */
    size_t tablet_count;       /* 0 if it is known that there are no rows */
    const uint64_t *tablet_ids;
    struct tfs_arena arena;
};

int tfs_text_query_create(struct tfs_client *client, const struct tfs_selection *selection,
                          struct tfs_text_query **out, struct tfs_error *error);
/* Accepts NULL. */
void tfs_text_query_destroy(struct tfs_text_query *query);

/* Appends the header line. */
int tfs_text_query_header(const struct tfs_text_query *query, struct tfs_buffer *out,
                          struct tfs_error *error);

typedef int tfs_text_visitor(void *context, struct tfs_printer *printer,
                             const struct tfs_batch *batch, struct tfs_error *error);

/* Calls `visit` with each batch of `source`, and one printer for them all. It takes the source. */
int tfs_text_query_visit(const struct tfs_text_query *query, struct tfs_source *source,
                         tfs_text_visitor *visit, void *context, struct tfs_error *error);
