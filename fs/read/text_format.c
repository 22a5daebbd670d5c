#include "fs/read/text_format.h"

#include "format/csv/writer.h"

static int create_csv(const char *const *names, size_t count, bool with_operations, void **writer,
                      struct tfs_error *error)
{
    struct tfs_csv_writer *csv;
    TFS_TRY(tfs_csv_writer_create(names, count, with_operations, &csv, error));
    *writer = csv;
    return 0;
}

static void destroy_csv(void *writer)
{
    tfs_csv_writer_destroy(writer);
}

static void write_csv_header(const void *writer, struct tfs_buffer *out)
{
    tfs_csv_write_header(writer, out);
}

static int write_csv(void *writer, const struct tfs_batch *batch, struct tfs_buffer *out,
                     struct tfs_error *error)
{
    return tfs_csv_write(writer, batch, 0, batch->rows, out, error);
}

static uint64_t measure_csv(const void *writer, const struct tfs_batch *batch, size_t start,
                            size_t count)
{
    return tfs_csv_measure(writer, batch, start, count);
}

const struct tfs_text_format tfs_text_csv = {
    .name = "csv",
    .stored_widths = true,
    .create = create_csv,
    .destroy = destroy_csv,
    .write_header = write_csv_header,
    .write = write_csv,
    .measure = measure_csv,
};
