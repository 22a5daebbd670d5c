#include "format/print/transcoder.h"

#include "column/text.h"
#include "column/text/quoting.h"

#include <iconv.h>
#include <stdlib.h>

enum {
    LEAST_ROOM_BYTES = 64
};

struct tfs_transcoder {
    const char *encoding;
    iconv_t converter;
    struct tfs_buffer preamble;
};

static int refuse(const struct tfs_transcoder *transcoder, struct tfs_slice rest,
                  struct tfs_error *error)
{
    size_t size = 1;
    while (size < rest.size && (rest.data[size] & 0xC0) == 0x80)
        size++;
    return tfs_fail(error, EINVAL, "encoding.%s has no character %s; read the file as UTF-8",
                    transcoder->encoding,
                    tfs_text_excerpt((struct tfs_slice){rest.data, size}).text);
}

int tfs_transcode(struct tfs_transcoder *transcoder, struct tfs_slice lines, struct tfs_buffer *out,
                  struct tfs_error *error)
{
    char *from = (char *)lines.data;
    for (size_t left = lines.size; left > 0;) {
        size_t room = 4 * left + LEAST_ROOM_BYTES;
        char *to = tfs_buffer_reserve(out, room);
        if (to == NULL)
            return tfs_no_memory(error);
        size_t result = iconv(transcoder->converter, &from, &left, &to, &room);
        out->size = (size_t)(to - out->data);
        if (result == SIZE_MAX && errno != E2BIG)
            return refuse(transcoder, (struct tfs_slice){from, left}, error);
        if (result != SIZE_MAX && result > 0)
            return tfs_fail(error, EINVAL, "encoding.%s would change some characters",
                            transcoder->encoding);
    }
    return 0;
}

/* iconv writes a preamble, such as UTF-16's byte order mark, before its first line alone. */
static int take_preamble(struct tfs_transcoder *transcoder, struct tfs_error *error)
{
    struct tfs_buffer *preamble = &transcoder->preamble;
    TFS_TRY(tfs_transcode(transcoder, tfs_slice_of("\n"), preamble, error));
    size_t first = preamble->size;
    TFS_TRY(tfs_transcode(transcoder, tfs_slice_of("\n"), preamble, error));
    size_t second = preamble->size - first;
    preamble->size = first - TFS_MIN(first, second);
    return 0;
}

int tfs_transcoder_create(const char *encoding, struct tfs_transcoder **out,
                          struct tfs_error *error)
{
    struct tfs_transcoder *transcoder = malloc(sizeof *transcoder);
    if (transcoder == NULL)
        return tfs_no_memory(error);
    *transcoder = (struct tfs_transcoder){encoding, .converter = iconv_open(encoding, "UTF-8")};
    if ((intptr_t)transcoder->converter == -1) {
        free(transcoder);
        return tfs_fail(error, EINVAL, "iconv cannot write encoding.%s", encoding);
    }
    int code = take_preamble(transcoder, error);
    if (code == 0)
        *out = transcoder;
    else
        tfs_transcoder_destroy(transcoder);
    return code;
}

void tfs_transcoder_destroy(struct tfs_transcoder *transcoder)
{
    if (transcoder == NULL)
        return;
    iconv_close(transcoder->converter);
    tfs_buffer_destroy(&transcoder->preamble);
    free(transcoder);
}

void tfs_transcoder_begin(struct tfs_transcoder *transcoder, bool with_bom, struct tfs_buffer *out)
{
    struct tfs_error lacks_one;
    tfs_buffer_put(out, transcoder->preamble.data, transcoder->preamble.size);
    if (with_bom && transcoder->preamble.size == 0)
        tfs_transcode(transcoder, tfs_slice_of(TFS_BOM), out, &lacks_one);
}
