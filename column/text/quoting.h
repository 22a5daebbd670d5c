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

/* The bytes of a text field: with its quotes, if it needs them, and inner quotes doubled. */
size_t tfs_csv_text_bytes(struct tfs_slice text);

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
    static const tfs_sixteen_bytes places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    if (text.size == 0)
        return TFS_QUOTED;
    tfs_sixteen_bytes special = {0};
    tfs_sixteen_bytes quotes = {0};
    for (size_t at = 0; at < text.size; at += sizeof places) {
        tfs_sixteen_bytes bytes;
        memcpy(&bytes, text.data + at, sizeof bytes);
        if (copy != NULL)
            memcpy(copy + at, &bytes, sizeof bytes);
        bytes &= places < (signed char)TFS_MIN(text.size - at, sizeof places);
        quotes |= bytes == '"';
        special |= (bytes == ',') | (bytes == '\n') | (bytes == '\r');
    }
    if (tfs_any_byte_set(quotes))
        return TFS_QUOTED_WITH_QUOTES;
    if (text.data[0] == TFS_BOM[0] && tfs_starts_with_bom(text))
        return TFS_QUOTED;
    return tfs_any_byte_set(special) ? TFS_QUOTED : TFS_UNQUOTED;
}
