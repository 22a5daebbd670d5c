/* Draws a store's rowsets over their keys, as text. docs/monitoring.md explains the picture. */
#pragma once

#include "engine/tablet/description.h"

/* Appends one store. `schema` is the store's own, and is used only to print keys. */
int tfs_draw_store(struct tfs_buffer *out, const struct tfs_schema *schema,
                   const struct tfs_rowset_description *rowsets, size_t count,
                   struct tfs_error *error);

/* Appends a size such as "12.5M", in 8 columns. */
void tfs_put_size(struct tfs_buffer *out, uint64_t bytes);
