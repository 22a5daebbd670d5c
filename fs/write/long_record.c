#include "fs/write/long_record.h"

#include "base/frame.h"

#define MAX_HELD_BYTES (4 * TFS_MIB)

bool tfs_long_record_is_due(const struct tfs_csv_cutter *cutter)
{
    return cutter->piece.text.size - cutter->whole_bytes > MAX_HELD_BYTES;
}

int tfs_long_record_set_aside(struct tfs_long_record *record, struct tfs_runtime *runtime,
                              struct tfs_csv_cutter *cutter, struct tfs_error *error)
{
    const struct tfs_buffer *text = &cutter->piece.text;
    if (record->file == NULL)
        TFS_TRY(tfs_file_open(runtime->env, runtime->scratch_directory, TFS_OPEN_SCRATCH,
                              &record->file, error));
    size_t size = text->size - 1;
    TFS_TRY(tfs_file_write(record->file, record->bytes, text->data, size, error));
    record->bytes += size;
    record->crc = tfs_crc32(record->crc, text->data, size);
    tfs_csv_cutter_forget(cutter, size);
    return 0;
}

int tfs_long_record_restore(struct tfs_long_record *record, struct tfs_csv_piece *piece,
                            struct tfs_error *error)
{
    struct tfs_buffer *text = &piece->text;
    if (tfs_buffer_reserve(text, record->bytes) == NULL)
        return tfs_no_memory(error);
    memmove(text->data + record->bytes, text->data, text->size);
    text->size += record->bytes;
    TFS_TRY(tfs_file_read(record->file, 0, text->data, record->bytes, error));
    if (tfs_crc32(0, text->data, record->bytes) != record->crc)
        return tfs_fail(error, EIO, "the scratch file of a long record is damaged");
    tfs_long_record_destroy(record);
    return 0;
}

void tfs_long_record_destroy(struct tfs_long_record *record)
{
    tfs_file_close(record->file);
    *record = (struct tfs_long_record){0};
}
