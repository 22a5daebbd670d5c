/* For CSV that is put together by hand. format/print/printer.h writes batches. */
#pragma once

#include "base/buffer.h"

/* Appends one text field, quoted if it must be. */
void tfs_csv_write_field(struct tfs_buffer *out, struct tfs_slice text);
