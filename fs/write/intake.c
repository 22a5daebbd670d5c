#include "fs/write/intake.h"

#include "column/text/quoting.h"

#include <strings.h>

/* Room for the longest header. A first line that is longer is judged by this much of it. */
#define MAX_HEAD_BYTES (4 * TFS_MIB)
#define HEAD_STEP_BYTES (4 * TFS_KIB)

void tfs_intake_reset(struct tfs_intake *intake)
{
    tfs_decoder_destroy(intake->decoder);
    tfs_buffer_destroy(&intake->head);
    *intake =
        (struct tfs_intake){.with = intake->with, .header = intake->header, .take = intake->take};
}

void tfs_intake_begin(struct tfs_intake *intake)
{
    if (intake->opening_bytes == 0)
        intake->lines_to_drop = intake->with->skip_lines;
    intake->dropped_lines = 0;
    intake->failed_to_decode = intake->after_dropped_cr = false;
    intake->holding = intake->header->layout.dialect.syntax == TFS_SYNTAX_CSV &&
                      !tfs_loader_header_decided(intake->header);
    intake->head.size = 0;
    intake->sniffer = (struct tfs_csv_sniffer){0};
}

static struct tfs_slice after(struct tfs_slice text, size_t size)
{
    return (struct tfs_slice){text.data + size, text.size - size};
}

static struct tfs_slice drop_lines(struct tfs_intake *intake, struct tfs_slice text)
{
    size_t at = 0;
    for (; at < text.size && (intake->lines_to_drop > 0 || intake->after_dropped_cr); at++) {
        char byte = text.data[at];
        bool rest_of_crlf = byte == '\n' && intake->after_dropped_cr;
        intake->after_dropped_cr = byte == '\r' && intake->lines_to_drop > 0;
        if (intake->lines_to_drop == 0 && !rest_of_crlf)
            break;
        bool line_end = !rest_of_crlf && (byte == '\n' || byte == '\r');
        intake->lines_to_drop -= line_end;
        intake->dropped_lines += line_end;
    }
    return after(text, at);
}

static int release_head(struct tfs_intake *intake, struct tfs_error *error)
{
    const struct tfs_csv_sniffer *sniffer = &intake->sniffer;
    struct tfs_slice text = tfs_buffer_slice(&intake->head);
    struct tfs_slice line = {text.data + sniffer->start, sniffer->end - sniffer->start};
    bool is_first = memchr(text.data, '\n', sniffer->start) == NULL &&
                    memchr(text.data, '\r', sniffer->start) == NULL;
    char stated = (char)(is_first ? tfs_csv_stated_delimiter(line) : '\0');
    intake->holding = false;
    tfs_loader_header_choose_delimiter(intake->header, stated, sniffer, line);
    if (stated != '\0') {
        intake->lines_to_drop = 1;
        text = drop_lines(intake, text);
    }
    int code = text.size == 0 ? 0 : intake->take(intake, text, error);
    tfs_buffer_destroy(&intake->head);
    return code;
}

static int take_text(struct tfs_intake *intake, struct tfs_slice text, struct tfs_error *error)
{
    for (text = drop_lines(intake, text); intake->holding && text.size > 0;
         text = drop_lines(intake, text)) {
        size_t size = TFS_MIN(text.size, HEAD_STEP_BYTES - intake->head.size % HEAD_STEP_BYTES);
        tfs_buffer_put(&intake->head, text.data, size);
        TFS_TRY(tfs_buffer_check(&intake->head, error));
        text = after(text, size);
        if (tfs_csv_sniff(&intake->sniffer, tfs_buffer_slice(&intake->head)) ||
            intake->head.size == MAX_HEAD_BYTES)
            TFS_TRY(release_head(intake, error));
    }
    return text.size == 0 ? 0 : intake->take(intake, text, error);
}

/* With no bytes, it ends the stream. */
static int decode(struct tfs_intake *intake, struct tfs_slice bytes, struct tfs_error *error)
{
    if (intake->decoder == NULL)
        TFS_TRY(tfs_decoder_create(intake->with->encoding, &intake->decoder, error));
    do {
        struct tfs_slice text;
        struct tfs_error cause;
        int code = tfs_decode(intake->decoder, &bytes, &text, &cause);
        if (text.size > 0)
            TFS_TRY(take_text(intake, text, error));
        if (code != 0) {
            if (intake->holding && intake->head.size > 0)
                TFS_TRY(release_head(intake, error));
            intake->failed_to_decode = true;
            *error = cause;
            return code;
        }
    } while (bytes.size > 0);
    return 0;
}

static bool contradicts_encoding(const struct tfs_intake *intake)
{
    const char *name = intake->with->encoding;
    return name[0] != '\0' && strcasecmp(name, "utf-8") != 0 && strcasecmp(name, "utf8") != 0 &&
           tfs_starts_with_bom((struct tfs_slice){intake->opening, intake->opening_bytes});
}

static int check_opening(struct tfs_intake *intake, struct tfs_slice bytes, struct tfs_error *error)
{
    size_t size = TFS_MIN(bytes.size, sizeof intake->opening - intake->opening_bytes);
    memcpy(intake->opening + intake->opening_bytes, bytes.data, size);
    intake->opening_bytes += size;
    const char *cause = tfs_why_not_text((struct tfs_slice){intake->opening, intake->opening_bytes},
                                         intake->with->encoding[0] != '\0');
    if (cause == NULL && contradicts_encoding(intake))
        cause = "it begins with the byte order mark of UTF-8 (hint: leave out with/encoding)";
    if (cause == NULL)
        return 0;
    intake->opening_bytes = 0;
    return tfs_fail(error, EINVAL, "%s", cause);
}

int tfs_intake_write(struct tfs_intake *intake, struct tfs_slice bytes, struct tfs_error *error)
{
    if (intake->opening_bytes < sizeof intake->opening)
        TFS_TRY(check_opening(intake, bytes, error));
    return (intake->with->encoding[0] != '\0' ? decode : take_text)(intake, bytes, error);
}

int tfs_intake_finish(struct tfs_intake *intake, struct tfs_error *error)
{
    if (intake->decoder != NULL)
        TFS_TRY(decode(intake, tfs_slice_of(""), error));
    return intake->holding && intake->head.size > 0 ? release_head(intake, error) : 0;
}
