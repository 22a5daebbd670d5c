/* The formatted segments of one text file: those being read, and some ahead of each reader. */
#pragma once

#include "fs/read/content.h"
#include "fs/read/text_map.h"

struct tfs_text_window;

/* The query and the map must outlive it. */
int tfs_text_window_create(const struct tfs_text_query *query, const struct tfs_text_map *map,
                           struct tfs_text_window **out, struct tfs_error *error);
/* Accepts NULL. */
void tfs_text_window_destroy(struct tfs_text_window *window);

/* Copies a range that lies inside the map. Safe from several threads, in any order. EIO if a
 * segment's text is not of the size in the map. */
int tfs_text_window_read(struct tfs_text_window *window, uint64_t offset, char *data, size_t size,
                         struct tfs_error *error);
/* The same, as a tfs_content lends. A borrower's reply lets the reader close the file, so another
 * thread may destroy the window from then on, and that waits for this call. */
int tfs_text_window_lend(struct tfs_text_window *window, uint64_t offset, size_t size,
                         tfs_borrower *borrow, void *context, struct tfs_error *error);
