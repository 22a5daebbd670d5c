/* How rows are spelled as lines of text. */
#pragma once

#include "column/text.h"
#include "format/syntax.h"

/* JSON Lines reads only `dates` and `encoding`. */
struct tfs_style {
    enum tfs_syntax syntax;
    char delimiter; /* of CSV; 0 for a comma */
    bool decimal_comma;
    enum tfs_date_order dates;
    bool no_header;
    bool of_wide_rows; /* whose header may name any columns beside `row` */
    /* A byte order mark, and an apostrophe before text that would run as a formula. */
    bool spreadsheet;
    struct tfs_slice null_text; /* empty for the syntax's own; it needs no quote or escape */
    const char *encoding;       /* a name that iconv knows; NULL for UTF-8 */
};

static inline char tfs_style_delimiter(const struct tfs_style *style)
{
    if (style->syntax == TFS_SYNTAX_TSV)
        return '\t';
    return (char)(style->delimiter != 0 ? style->delimiter : ',');
}

static inline struct tfs_slice tfs_style_null(const struct tfs_style *style)
{
    static const struct tfs_slice usual[] = {
        [TFS_SYNTAX_CSV] = {"", 0},
        [TFS_SYNTAX_TSV] = {"\\N", 2},
        [TFS_SYNTAX_JSONL] = {"null", 4},
    };
    return style->null_text.size > 0 ? style->null_text : usual[style->syntax];
}

/* True if some values differ from their usual form in the syntax. */
static inline bool tfs_style_respells(const struct tfs_style *style)
{
    return (style->delimiter != 0 && style->delimiter != ',') || style->decimal_comma ||
           style->dates != 0 || style->spreadsheet || style->null_text.size > 0;
}
