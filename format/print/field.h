/* One field in any style. It is the plain twin of the loops in column.c, and serves headers and the
 * styles that respell values. Each function returns the end of its text. */
#pragma once

#include "format/print/style.h"

/* In JSON: true for a value that stands in quotes, unless it is text or binary. */
static inline bool tfs_json_quotes(struct tfs_type type, double real)
{
    if (tfs_type_storage(type) == TFS_STORE_REAL)
        return !__builtin_isfinite(real);
    return type.kind == TFS_DATE || type.kind == TFS_TIMESTAMP || type.kind == TFS_TIMESTAMPTZ;
}

/* With `disguised`, it is quoted or escaped even if it need not be. It may scribble on
 * TFS_PRINT_SPILL_BYTES more, as may the next. */
char *tfs_print_text_field(char *out, const struct tfs_style *style, struct tfs_slice text,
                           bool disguised);

char *tfs_print_field(char *out, const struct tfs_style *style, struct tfs_type type,
                      union tfs_value value);

/* True if the value's text, before any quoting, is `text`. */
bool tfs_prints_as(struct tfs_type type, union tfs_value value, struct tfs_slice text);
