#include "format/input/decoder.h"

#include "column/text.h"

#include <iconv.h>
#include <stdlib.h>

#define STEP_BYTES (64 * TFS_KIB)
enum {
    GROWTH = 16, /* no encoding's byte makes more UTF-8 */
    SHOWN_BYTES = 4
};

struct tfs_decoder {
    iconv_t converter;
    const char *encoding;
    struct tfs_buffer input; /* between calls, the start of a character */
    struct tfs_buffer output;
};

int tfs_decoder_create(const char *encoding, struct tfs_decoder **out, struct tfs_error *error)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return tfs_fail(error, errno, "cannot read the encoding %s", encoding);
    *out = malloc(sizeof **out);
    if (*out == NULL) {
        iconv_close(converter);
        return tfs_no_memory(error);
    }
    **out = (struct tfs_decoder){.converter = converter, .encoding = encoding};
    return 0;
}

void tfs_decoder_destroy(struct tfs_decoder *decoder)
{
    if (decoder == NULL)
        return;
    iconv_close(decoder->converter);
    tfs_buffer_destroy(&decoder->input);
    tfs_buffer_destroy(&decoder->output);
    free(decoder);
}

int tfs_decode(struct tfs_decoder *decoder, struct tfs_slice *bytes, struct tfs_slice *text,
               struct tfs_error *error)
{
    size_t taken = TFS_MIN(bytes->size, STEP_BYTES);
    *text = (struct tfs_slice){0};
    tfs_buffer_put(&decoder->input, bytes->data, taken);
    size_t left = decoder->input.size;
    size_t room = (left + 1) * GROWTH;
    char *in = decoder->input.data;
    char *out = tfs_buffer_reserve(&decoder->output, room);
    if (out == NULL || decoder->input.failed)
        return tfs_no_memory(error);
    *bytes = (struct tfs_slice){bytes->data + taken, bytes->size - taken};

    bool converted =
        iconv(decoder->converter, taken == 0 ? NULL : &in, &left, &out, &room) != SIZE_MAX;
    *text = (struct tfs_slice){decoder->output.data, (size_t)(out - decoder->output.data)};
    decoder->input.size = 0;
    if (taken == 0 ? left > 0 : !converted && errno != EINVAL)
        return tfs_fail(
            error, EINVAL, "%s is not text in %s",
            tfs_text_excerpt((struct tfs_slice){in, TFS_MIN(left, (size_t)SHOWN_BYTES)}).text,
            decoder->encoding);
    if (left > 0)
        memmove(decoder->input.data, in, left);
    decoder->input.size = left;
    return 0;
}
