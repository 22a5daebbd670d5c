#include "format/csv/cutter.h"

#include "column/text/quoting.h"

#include <assert.h>
#include <inttypes.h>

/* A window is scanned and then copied while it is in cache. What it holds past the end of a piece
 * is scanned again for the next, so it shrinks when few records are wanted. */
#define WINDOW_BYTES (8 * TFS_KIB)
enum {
    WINDOW_BYTES_A_RECORD = 64,
    ESCAPE_BYTES = 4 /* \xNN */
};

void tfs_csv_cutter_init(struct tfs_csv_cutter *cutter, struct tfs_csv_dialect dialect,
                         uint64_t first_line)
{
    *cutter = (struct tfs_csv_cutter){.piece.first_line = first_line,
                                      .max_record_bytes = TFS_MAX_RECORD_BYTES,
                                      .unfinished_line = first_line,
                                      .tokenizer = tfs_csv_tokenizer(dialect)};
}

void tfs_csv_cutter_destroy(struct tfs_csv_cutter *cutter)
{
    tfs_buffer_destroy(&cutter->piece.text);
    tfs_csv_tokens_destroy(&cutter->tokens);
}

bool tfs_csv_cutter_is_full(const struct tfs_csv_cutter *cutter, struct tfs_csv_piece_limits limits)
{
    return cutter->whole_bytes >= limits.bytes || cutter->piece.records >= limits.records;
}

static size_t unfinished_bytes(const struct tfs_csv_cutter *cutter)
{
    return cutter->piece.text.size - cutter->whole_bytes;
}

/* Leaves in the window, and in the tokens, only what the piece has room for. */
static void trim_to_limits(struct tfs_csv_cutter *cutter, struct tfs_slice *window,
                           struct tfs_csv_piece_limits limits)
{
    size_t start = cutter->piece.text.size;
    size_t wanted = limits.records - cutter->piece.records;
    if (cutter->tokens.records.count < wanted && start + window->size < limits.bytes)
        return;
    for (size_t i = 0; i < cutter->tokens.records.count; i++) {
        struct tfs_csv_record_end record = cutter->tokens.records.items[i];
        if (i + 1 == wanted || start + record.offset + 1 >= limits.bytes) {
            cutter->tokens.records.count = i + 1;
            window->size = record.offset + 1;
            tfs_csv_rewind(&cutter->tokenizer, window->data, record);
            return;
        }
    }
}

/* In the unfinished record, as far as `end` of the text. */
static size_t count_backslashes(const struct tfs_csv_cutter *cutter, size_t end)
{
    const char *text = cutter->piece.text.data;
    size_t backslashes = cutter->forgotten_backslashes;
    const char *first = memchr(text + cutter->whole_bytes, '\\', end - cutter->whole_bytes);
    for (const char *next = first; first != NULL && next < text + end; next++)
        backslashes += *next == '\\';
    return backslashes;
}

static size_t record_bytes(const struct tfs_csv_cutter *cutter)
{
    return cutter->forgotten_bytes + unfinished_bytes(cutter);
}

static bool is_mostly_escapes(const struct tfs_csv_cutter *cutter)
{
    return count_backslashes(cutter, cutter->piece.text.size) * ESCAPE_BYTES >
           record_bytes(cutter) / 2;
}

/* Adds a tokenized window to the piece. Only its first record can be a long one. */
static int keep(struct tfs_csv_cutter *cutter, struct tfs_slice window, struct tfs_error *error)
{
    const struct tfs_csv_record_end *records = cutter->tokens.records.items;
    size_t count = cutter->tokens.records.count;
    size_t bytes = record_bytes(cutter) + (count > 0 ? records[0].offset : window.size);
    if (bytes > cutter->max_record_bytes && is_mostly_escapes(cutter))
        cutter->max_record_bytes = TFS_MAX_ESCAPED_RECORD_BYTES;
    if (bytes > cutter->max_record_bytes) {
        bool quoted = count == 0 && cutter->tokenizer.place == TFS_CSV_QUOTED;
        return tfs_fail(error, EFBIG, "line %" PRIu64 ": %s the limit of %zu MiB for a record",
                        cutter->unfinished_line,
                        quoted ? "a quote does not close within" : "it is longer than",
                        cutter->max_record_bytes / TFS_MIB);
    }
    size_t start = cutter->piece.text.size;
    tfs_buffer_put(&cutter->piece.text, window.data, window.size);
    TFS_TRY(tfs_buffer_check(&cutter->piece.text, error));
    if (count > 0) {
        cutter->piece.records += count;
        cutter->forgotten_bytes = cutter->forgotten_backslashes = 0;
        cutter->max_record_bytes = TFS_MAX_RECORD_BYTES;
        cutter->whole_bytes = start + records[count - 1].offset + 1;
        cutter->unfinished_line += records[count - 1].lines;
        cutter->tokenizer.lines -= records[count - 1].lines;
    }
    return 0;
}

static int tokenize(struct tfs_csv_cutter *cutter, struct tfs_slice window, struct tfs_error *error)
{
    cutter->tokens.records.count = 0;
    return tfs_csv_tokenize(&cutter->tokenizer, window.data, 0, window.size, &cutter->tokens,
                            error);
}

/* The LF of a CRLF belongs to the record that the CR ended, which may have been cut already. */
static int take_rest_of_crlf(struct tfs_csv_cutter *cutter, struct tfs_error *error)
{
    cutter->tokenizer.after_cr = false;
    if (cutter->whole_bytes == 0)
        return 0;
    tfs_buffer_put_u8(&cutter->piece.text, '\n');
    cutter->whole_bytes = cutter->piece.text.size;
    return tfs_buffer_check(&cutter->piece.text, error);
}

/* Takes at least a byte of the window, and shortens it to what was taken. */
static int take_window(struct tfs_csv_cutter *cutter, struct tfs_slice *window,
                       struct tfs_csv_piece_limits limits, struct tfs_error *error)
{
    if (window->data[0] == '\n' && cutter->tokenizer.after_cr && unfinished_bytes(cutter) == 0) {
        window->size = 1;
        return take_rest_of_crlf(cutter, error);
    }
    if (!cutter->passes_nul)
        window->size = strnlen(window->data, window->size);
    if (window->size == 0)
        return tfs_fail(error, EINVAL,
                        "line %" PRIu64 ": it holds a NUL byte, so this is not text in UTF-8"
                        " (hint: UTF-16 needs with/encoding.utf-16le or with/encoding.utf-16be)",
                        cutter->unfinished_line);
    TFS_TRY(tokenize(cutter, *window, error));
    trim_to_limits(cutter, window, limits);
    TFS_TRY(keep(cutter, *window, error));

    /* As above, for a CRLF that lies whole in the window. */
    struct tfs_buffer *text = &cutter->piece.text;
    if (cutter->whole_bytes > 0 && unfinished_bytes(cutter) > 0 &&
        memcmp(text->data + cutter->whole_bytes - 1, "\r\n", 2) == 0)
        cutter->whole_bytes++;
    return 0;
}

static size_t window_bytes(const struct tfs_csv_cutter *cutter, struct tfs_csv_piece_limits limits)
{
    if (cutter->taken_bytes < TFS_BOM_BYTES)
        return TFS_BOM_BYTES - cutter->taken_bytes;
    size_t wanted = TFS_MIN(limits.records - cutter->piece.records, WINDOW_BYTES);
    return TFS_MIN(wanted * WINDOW_BYTES_A_RECORD + unfinished_bytes(cutter), WINDOW_BYTES);
}

int tfs_csv_cutter_take(struct tfs_csv_cutter *cutter, struct tfs_slice *bytes,
                        struct tfs_csv_piece_limits limits, struct tfs_error *error)
{
    while (bytes->size > 0 && !tfs_csv_cutter_is_full(cutter, limits)) {
        size_t size = window_bytes(cutter, limits);
        struct tfs_slice window = {bytes->data, TFS_MIN(bytes->size, size)};
        TFS_TRY(take_window(cutter, &window, limits, error));
        *bytes = (struct tfs_slice){bytes->data + window.size, bytes->size - window.size};
        cutter->taken_bytes += window.size;
        if (cutter->taken_bytes == TFS_BOM_BYTES &&
            tfs_starts_with_bom(tfs_buffer_slice(&cutter->piece.text))) {
            cutter->piece.text.size = 0;
            cutter->tokenizer.place = TFS_CSV_FIELD_START;
        }
    }
    return 0;
}

void tfs_csv_cutter_forget(struct tfs_csv_cutter *cutter, size_t size)
{
    struct tfs_buffer *text = &cutter->piece.text;
    assert(cutter->whole_bytes == 0 && size < text->size);
    cutter->forgotten_backslashes = count_backslashes(cutter, size);
    text->size -= size;
    memmove(text->data, text->data + size, text->size);
    cutter->forgotten_bytes += size;
}

int tfs_csv_cutter_finish(struct tfs_csv_cutter *cutter, struct tfs_error *error)
{
    if (cutter->tokenizer.place == TFS_CSV_QUOTED)
        return tfs_fail(error, EINVAL, "line %" PRIu64 ": a quote never closes",
                        cutter->unfinished_line);
    if (unfinished_bytes(cutter) == 0)
        return 0;
    TFS_TRY(tokenize(cutter, tfs_slice_of("\n"), error));
    return keep(cutter, tfs_slice_of("\n"), error);
}

int tfs_csv_cutter_cut(struct tfs_csv_cutter *cutter, struct tfs_csv_piece *piece,
                       struct tfs_error *error)
{
    struct tfs_csv_piece next = {.text = piece->text, .first_line = cutter->unfinished_line};
    size_t unfinished = unfinished_bytes(cutter);
    *piece = cutter->piece;
    piece->text.size = cutter->whole_bytes;
    next.text.size = 0;
    if (unfinished > 0)
        tfs_buffer_put(&next.text, piece->text.data + piece->text.size, unfinished);
    cutter->piece = next;
    cutter->whole_bytes = 0;
    return tfs_buffer_check(&next.text, error);
}
