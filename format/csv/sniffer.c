#include "format/csv/sniffer.h"

#include "column/text/quoting.h"
#include "format/csv/quotes.h"

#include <strings.h>

enum {
    COMMA,
    SEMICOLON,
    TAB,
    PIPE
};

/* As the tokenizer would, if all of them were delimiters. */
static void pass(struct tfs_csv_sniffer *sniffer, char byte)
{
    const char *delimiter = memchr(TFS_CSV_DELIMITERS, byte, TFS_COUNT(sniffer->counts));
    bool may_open = !sniffer->in_field || sniffer->after_quote;
    sniffer->after_quote = sniffer->in_quotes && byte == '"';
    if (sniffer->in_quotes) {
        sniffer->in_quotes = byte != '"';
    } else if (delimiter != NULL) {
        sniffer->counts[strcspn(TFS_CSV_DELIMITERS, (char[]){byte, '\0'})]++;
        sniffer->in_field = false;
    } else if (byte != ' ') {
        sniffer->in_quotes = byte == '"' && may_open;
        sniffer->in_field = sniffer->has_text = true;
    }
}

bool tfs_csv_sniff(struct tfs_csv_sniffer *sniffer, struct tfs_slice head)
{
    for (; sniffer->end < head.size; sniffer->end++) {
        char byte = head.data[sniffer->end];
        bool line_end = !sniffer->in_quotes && (byte == '\n' || byte == '\r');
        if (byte == '\0' || (line_end && sniffer->has_text))
            return true;
        if (line_end || (sniffer->end + 1 == TFS_BOM_BYTES && tfs_starts_with_bom(head)))
            *sniffer = (struct tfs_csv_sniffer){.start = sniffer->end + 1, .end = sniffer->end};
        else
            pass(sniffer, byte);
        sniffer->spaced_commas += byte == ' ' && !sniffer->in_quotes && sniffer->end > 0 &&
                                  head.data[sniffer->end - 1] == ',';
    }
    return false;
}

/* Names hold commas far more often than semicolons, and tabs hardly ever. */
char tfs_csv_likeliest_delimiter(const struct tfs_csv_sniffer *sniffer)
{
    const size_t *counts = sniffer->counts;
    /* "Name, first;Age, years" has two names, each with a comma. */
    size_t prose = TFS_MIN(sniffer->spaced_commas, counts[SEMICOLON] + 1);
    if (counts[TAB] > 0 && 2 * counts[TAB] >= counts[COMMA])
        return '\t';
    if (counts[SEMICOLON] > 0 && counts[SEMICOLON] >= counts[COMMA] - prose)
        return ';';
    return counts[PIPE] > counts[COMMA] ? '|' : ',';
}

char tfs_csv_stated_delimiter(struct tfs_slice line)
{
    static const char prefix[] = "sep=";
    line = tfs_csv_within_quotes(line);
    if (line.size != sizeof prefix || strncasecmp(line.data, prefix, strlen(prefix)) != 0)
        return '\0';
    char delimiter = line.data[strlen(prefix)];
    return (char)(strchr(TFS_CSV_DELIMITERS ":^~", delimiter) != NULL ? delimiter : '\0');
}

const char *tfs_why_not_text(struct tfs_slice opening, bool decoded)
{
    static const char unicode[] = "this is not text in UTF-8: it begins as UTF-16 does (hint: "
                                  "with/encoding.utf-16 reads that)";
    static const char *const kinds[][2] = {
        {"\xFF\xFE", unicode},
        {"\xFE\xFF", unicode},
        {"\x1F\x8B", "this is not text, but gzip (hint: pipe it through zcat)"},
        {"\x28\xB5\x2F\xFD", "this is not text, but zstd (hint: pipe it through zstdcat)"},
        {"\xFD\x37zXZ", "this is not text, but xz (hint: pipe it through xzcat)"},
        {"BZh91AY&SY", "this is not text, but bzip2 (hint: pipe it through bzcat)"},
        {"PK\x03\x04", "this is not text, but a zip file such as xlsx (hint: save it as CSV)"},
        {"\xD0\xCF\x11\xE0", "this is not text, but a file such as xls (hint: save it as CSV)"},
        {"PAR1\x15", "this is not text, but Parquet (hint: convert it to CSV)"},
        {"%PDF-1.", "this is not text, but PDF"},
    };
    for (size_t i = 0; i < TFS_COUNT(kinds); i++) {
        size_t size = strlen(kinds[i][0]);
        if (opening.size >= size && memcmp(opening.data, kinds[i][0], size) == 0 &&
            !(decoded && kinds[i][1] == unicode))
            return kinds[i][1];
    }
    return NULL;
}
