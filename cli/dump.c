#include "cli/dump.h"

#include "base/file.h"
#include "cluster/master/master.h"
#include "engine/block/dump.h"
#include "engine/cfile/dump.h"
#include "engine/tablet/dump.h"
#include "raftlog/dump.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* How much of a file is read to tell what it is. */
#define SAMPLE_BYTES (4 * TFS_KIB)
#define COPY_BYTES TFS_MIB

static const char BLOCKS_HEADER[] = "block,state,offset,length,table,tablet,rowset,part\n";

struct dump {
    struct tfs_env env;
    const char *path;
    struct tfs_file *file;
    uint64_t size;
    struct tfs_buffer bytes; /* the range of the file that was loaded last */
    struct tfs_buffer text;  /* not yet printed */
};

static int load(struct dump *dump, uint64_t offset, uint64_t size, struct tfs_error *error)
{
    if (offset > dump->size || size > dump->size - offset)
        return tfs_fail(error, EIO, "it lies past the end of the file");
    dump->bytes.size = 0;
    char *room = tfs_buffer_reserve(&dump->bytes, size);
    if (room == NULL)
        return tfs_no_memory(error);
    TFS_TRY(tfs_file_read(dump->file, offset, room, size, error));
    dump->bytes.size = size;
    return 0;
}

/* Prints the buffer, and empties it. */
static int print(struct tfs_buffer *text, struct tfs_error *error)
{
    TFS_TRY(tfs_buffer_check(text, error));
    size_t size = text->size;
    text->size = 0;
    if (size > 0 && (fwrite(text->data, 1, size, stdout) != size || fflush(stdout) != 0))
        return tfs_fail(error, errno, "cannot print: %s", strerrordesc_np(errno));
    return 0;
}

static void describe_record(void *context, const struct tfs_block_record *record)
{
    const struct tfs_block_place *place = &record->place;
    const struct tfs_block_label *label = &record->label;
    tfs_buffer_printf(
        context, "%" PRIu64 ",%s,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%s\n",
        place->id, record->live ? "live" : "deleted", place->offset, place->length, label->table_id,
        label->tablet_id, label->rowset_id, label->part);
}

static int decode_container_metadata(struct tfs_slice file, struct tfs_buffer *out,
                                     struct tfs_error *error)
{
    struct tfs_cursor cursor = tfs_cursor_of(file);
    TFS_TRY(tfs_header_read(&cursor, &tfs_container_metadata_format, error));
    tfs_buffer_printf(out, "%s", BLOCKS_HEADER);
    return tfs_container_metadata_read(file, describe_record, out, error);
}

static void describe_command(struct tfs_buffer *out, uint64_t group_id, struct tfs_slice command)
{
    if (group_id == TFS_CATALOG_GROUP_ID)
        tfs_buffer_printf(out, "catalog change");
    else
        tfs_command_describe(out, command);
}

static int decode_log(struct tfs_slice file, struct tfs_buffer *out, struct tfs_error *error)
{
    return tfs_wal_dump(file, describe_command, out, error);
}

/* Appends the CSV lines of the N.metadata beside this N.data, and a NUL. In a mount that file is
 * already those lines. */
static int list_blocks(struct dump *dump, struct tfs_buffer *lines, struct tfs_error *error)
{
    const char *suffix = strrchr(dump->path, '.');
    if (suffix == NULL || strcmp(suffix, ".data") != 0)
        return tfs_fail(error, EINVAL, "a container must be named N.data, beside its N.metadata");
    struct tfs_path path;
    TFS_TRY(tfs_path_format(&path, error, "%.*s.metadata", (int)(suffix - dump->path), dump->path));
    dump->bytes.size = 0;
    TFS_TRY(tfs_file_load(&dump->env, path.text, &dump->bytes, error));

    struct tfs_slice file = tfs_buffer_slice(&dump->bytes);
    if (file.size >= strlen(BLOCKS_HEADER) &&
        memcmp(file.data, BLOCKS_HEADER, strlen(BLOCKS_HEADER)) == 0)
        tfs_buffer_put(lines, file.data, file.size);
    else if (decode_container_metadata(file, lines, error) != 0)
        return tfs_context(error, "%s", path.text);
    tfs_buffer_put_u8(lines, 0);
    return tfs_buffer_check(lines, error);
}

/* False unless the line is that of a live block. */
static bool parse_live_block(const char *line, struct tfs_block_place *place)
{
    static const char state[] = ",live,";
    char *end;
    place->id = strtoull(line, &end, 10);
    if (strncmp(end, state, strlen(state)) != 0)
        return false;
    place->offset = strtoull(end + strlen(state), &end, 10);
    place->length = *end == ',' ? strtoull(end + 1, &end, 10) : 0;
    return true;
}

static int decode_block(struct dump *dump, const struct tfs_block_place *place,
                        struct tfs_error *error)
{
    tfs_buffer_printf(&dump->text, "== block %" PRIu64 ", offset %" PRIu64 ", length %" PRIu64 "\n",
                      place->id, place->offset, place->length);
    TFS_TRY(load(dump, place->offset, place->length, error));
    return tfs_part_dump(tfs_buffer_slice(&dump->bytes), &dump->text, error);
}

/* A damaged block does not hide those after it. */
static int print_blocks(struct dump *dump, char *lines, struct tfs_error *error)
{
    size_t damaged = 0;
    for (const char *line; (line = strsep(&lines, "\n")) != NULL;) {
        struct tfs_block_place place;
        if (!parse_live_block(line, &place))
            continue;
        struct tfs_error cause;
        if (decode_block(dump, &place, &cause) != 0) {
            tfs_buffer_printf(&dump->text, "error: %s\n", cause.message);
            if (damaged++ == 0)
                tfs_error_set(error, cause.code, "block %" PRIu64 ": %s", place.id, cause.message);
        }
        TFS_TRY(print(&dump->text, error));
    }
    if (damaged > 1)
        return tfs_context(error, "%zu blocks cannot be read, the first being", damaged);
    return damaged > 0 ? tfs_error_code(error) : 0;
}

static int print_container(struct dump *dump, struct tfs_error *error)
{
    struct tfs_buffer lines = {0};
    int code = list_blocks(dump, &lines, error);
    if (code == 0)
        code = print_blocks(dump, lines.data, error);
    tfs_buffer_destroy(&lines);
    return code;
}

typedef int decoder(struct tfs_slice file, struct tfs_buffer *out, struct tfs_error *error);

static const struct file_kind {
    const struct tfs_format *format;
    decoder *decode;                                          /* of the whole file, or else: */
    int (*print)(struct dump *dump, struct tfs_error *error); /* for one too large to load */
} file_kinds[] = {
    {&tfs_container_data_format, .print = print_container},
    {&tfs_container_metadata_format, .decode = decode_container_metadata},
    {&tfs_cfile_format, .decode = tfs_part_dump},
    {&tfs_wal_format, .decode = decode_log},
    {&tfs_manifest_format, .decode = tfs_manifest_dump},
};

static int print_decoded(struct dump *dump, decoder *decode, struct tfs_error *error)
{
    TFS_TRY(load(dump, 0, dump->size, error));
    int code = decode(tfs_buffer_slice(&dump->bytes), &dump->text, error);
    /* What came before any damage is worth seeing. */
    TFS_TRY(print(&dump->text, error));
    return code;
}

static bool is_text(struct tfs_slice sample)
{
    for (size_t i = 0; i < sample.size; i++) {
        unsigned char byte = (unsigned char)sample.data[i];
        if (byte < ' ' && byte != '\n' && byte != '\r' && byte != '\t')
            return false;
    }
    return true;
}

static int print_as_it_is(struct dump *dump, struct tfs_error *error)
{
    for (uint64_t offset = 0; offset < dump->size; offset += COPY_BYTES) {
        TFS_TRY(load(dump, offset, TFS_MIN(dump->size - offset, COPY_BYTES), error));
        TFS_TRY(print(&dump->bytes, error));
    }
    return 0;
}

static int print_file(struct dump *dump, struct tfs_error *error)
{
    struct tfs_slice sample = tfs_buffer_slice(&dump->bytes);
    if (sample.size == 0)
        return tfs_fail(error, EINVAL, "it is empty, or is not a regular file");
    for (size_t i = 0; i < TFS_COUNT(file_kinds); i++) {
        const struct file_kind *kind = &file_kinds[i];
        if (!tfs_header_matches(sample, kind->format))
            continue;
        struct tfs_cursor cursor = tfs_cursor_of(sample);
        TFS_TRY(tfs_header_read(&cursor, kind->format, error));
        return kind->decode != NULL ? print_decoded(dump, kind->decode, error)
                                    : kind->print(dump, error);
    }
    /* A mount shows its .metadata files already decoded. */
    const char *suffix = strrchr(dump->path, '.');
    if (suffix != NULL && strcmp(suffix, ".metadata") == 0 && is_text(sample))
        return print_as_it_is(dump, error);
    return tfs_fail(error, EINVAL, "it is not a container, CFile, log file or manifest");
}

static int open_and_print(struct dump *dump, struct tfs_error *error)
{
    TFS_TRY(tfs_file_open(&dump->env, dump->path, TFS_OPEN_READ, &dump->file, error));
    TFS_TRY(tfs_file_size(dump->file, &dump->size, error));
    TFS_TRY(load(dump, 0, TFS_MIN(dump->size, SAMPLE_BYTES), error));
    return print_file(dump, error) != 0 ? tfs_context(error, "%s", dump->path) : 0;
}

int tfs_command_dump(const char *path, struct tfs_error *error)
{
    struct dump dump = {.env = tfs_env_system(), .path = path};
    int code = open_and_print(&dump, error);
    tfs_buffer_destroy(&dump.text);
    tfs_buffer_destroy(&dump.bytes);
    tfs_file_close(dump.file);
    return code;
}
