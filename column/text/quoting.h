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

/* Set for as many bytes as are left, up to all of them. */
static inline tfs_sixteen_bytes tfs_bytes_within(size_t left)
{
    /* From ends[16 - n] on, it has n bytes that are set. */
    static const signed char ends[32] = {-1, -1, -1, -1, -1, -1, -1, -1,
                                         -1, -1, -1, -1, -1, -1, -1, -1};
    tfs_sixteen_bytes within;
    memcpy(&within, ends + 16 - TFS_MIN(left, 16), sizeof within);
    return within;
}

/* True promises that CSV, TSV and JSON all spell the binary value as it is, and CSV without quotes.
 * It reads the slack after the value. */
static inline bool tfs_binary_is_plain(struct tfs_slice value)
{
    tfs_sixteen_bytes special = {0};
    for (size_t at = 0; at < value.size; at += 16) {
        tfs_sixteen_bytes bytes;
        memcpy(&bytes, value.data + at, sizeof bytes);
        special |=
            ((bytes < ' ') + (bytes > '~') + (bytes == '\\') + (bytes == '"') + (bytes == ',')) &
            tfs_bytes_within(value.size - at);
    }
    return value.size > 0 && !tfs_any_byte_set(special);
}

/* Text is quoted if it holds a comma, a quote or a line end; if it is empty, which would be NULL;
 * or if it starts with a byte order mark, which a reader may drop. It reads the slack after the
 * text. Unless `copy` is NULL, it also copies the text there, and up to 15 bytes more. */
static inline enum tfs_quoting tfs_csv_quoting(struct tfs_slice text, char *copy)
{
    if (text.size == 0)
        return TFS_QUOTED;
    tfs_sixteen_bytes special = {0};
    tfs_sixteen_bytes quotes = {0};
    for (size_t at = 0; at < text.size; at += 16) {
        tfs_sixteen_bytes bytes;
        memcpy(&bytes, text.data + at, sizeof bytes);
        if (copy != NULL)
            memcpy(copy + at, &bytes, sizeof bytes);
        bytes &= tfs_bytes_within(text.size - at);
        quotes |= bytes == '"';
        special |= (bytes == ',') + (bytes == '\n') + (bytes == '\r');
    }
    if (!tfs_any_byte_set(special | quotes))
        return text.data[0] == TFS_BOM[0] && tfs_starts_with_bom(text) ? TFS_QUOTED : TFS_UNQUOTED;
    return tfs_any_byte_set(quotes) ? TFS_QUOTED_WITH_QUOTES : TFS_QUOTED;
}
