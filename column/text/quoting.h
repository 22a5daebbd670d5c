/* When CSV quotes a field. The writer and the widths that pages store share this one rule, so it is
 * as permanent as a stored format. */
#pragma once

#include "column/text/digits.h"

#define TFS_BOM "\xEF\xBB\xBF"
enum {
    TFS_BOM_BYTES = 3
};

/* The compiler turns these into the vectors that every processor of the target has. */
typedef signed char tfs_sixteen_bytes __attribute__((vector_size(16)));

static inline bool tfs_starts_with_bom(struct tfs_slice text)
{
    return text.size >= TFS_BOM_BYTES && memcmp(text.data, TFS_BOM, TFS_BOM_BYTES) == 0;
}

/* True for text that holds a comma, a quote or a line end; for empty text, which would be NULL; and
 * for text that starts with a byte order mark, which a reader may drop. */
bool tfs_csv_needs_quotes(struct tfs_slice text);

/* The same for binary, once it is printed. */
bool tfs_csv_binary_needs_quotes(struct tfs_slice bytes);

static inline bool tfs_any_byte_set(tfs_sixteen_bytes bytes)
{
    uint64_t halves[2];
    memcpy(halves, &bytes, sizeof halves);
    return (halves[0] | halves[1]) != 0;
}

enum tfs_quoting {
    TFS_UNQUOTED,
    TFS_QUOTED,
    TFS_QUOTED_WITH_QUOTES /* which must be doubled */
};

/* The vector twin of tfs_csv_needs_quotes. It reads the slack after the text. Unless `copy` is
 * NULL, it also copies the text there, and up to 15 bytes more. */
static inline enum tfs_quoting tfs_csv_quoting(struct tfs_slice text, char *copy)
{
    /* From ends[16 - n] on, it has n bytes that are set. */
    static const signed char ends[32] = {-1, -1, -1, -1, -1, -1, -1, -1,
                                         -1, -1, -1, -1, -1, -1, -1, -1};
    if (text.size == 0)
        return TFS_QUOTED;
    tfs_sixteen_bytes special = {0};
    tfs_sixteen_bytes quotes = {0};
    for (size_t at = 0; at < text.size; at += 16) {
        tfs_sixteen_bytes bytes;
        tfs_sixteen_bytes within;
        memcpy(&bytes, text.data + at, sizeof bytes);
        memcpy(&within, ends + 16 - TFS_MIN(text.size - at, 16), sizeof within);
        if (copy != NULL)
            memcpy(copy + at, &bytes, sizeof bytes);
        bytes &= within;
        quotes |= bytes == '"';
        special |= (bytes == ',') + (bytes == '\n') + (bytes == '\r');
    }
    if (!tfs_any_byte_set(special | quotes))
        return text.data[0] == TFS_BOM[0] && tfs_starts_with_bom(text) ? TFS_QUOTED : TFS_UNQUOTED;
    return tfs_any_byte_set(quotes) ? TFS_QUOTED_WITH_QUOTES : TFS_QUOTED;
}
