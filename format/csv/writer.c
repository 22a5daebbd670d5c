#include "format/csv/writer.h"

#include "format/print/field.h"
#include "format/print/printer.h"

void tfs_csv_write_field(struct tfs_buffer *out, struct tfs_slice text)
{
    char *start = tfs_buffer_reserve(out, 2 * text.size + 2);
    if (start != NULL)
        out->size += (size_t)(tfs_print_text_field(start, &tfs_rfc_4180, text, false) - start);
}
