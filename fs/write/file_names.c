#include "fs/write/file_names.h"

#include "base/buffer.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    WORD_BYTES = 5, /* of "line " and of "skip." */
    MAX_FILES = 100000
};

int tfs_file_names_add(struct tfs_file_names *files, enum tfs_syntax syntax, struct tfs_slice name,
                       struct tfs_error *error)
{
    if (files->list.count == MAX_FILES)
        return tfs_fail(error, EFBIG, "a batch is made of at most %d files", MAX_FILES);
    struct tfs_named_file named = {tfs_arena_string(&files->arena, name), {.syntax = syntax}};
    return named.name == NULL ? tfs_no_memory(error) : TFS_PUSH(&files->list, named, error);
}

/* NULL for a number that is no file's. One that was named but had no bytes has no lines. */
static const struct tfs_named_file *file_of(const struct tfs_file_names *files, uint64_t number)
{
    for (size_t i = files->begun; number != 0 && i-- > 0;) {
        uint64_t before = files->list.items[i].file.lines_before;
        if (before != 0 && number >= before)
            return &files->list.items[i];
    }
    return NULL;
}

void tfs_file_names_explain(const struct tfs_file_names *files, struct tfs_error *error)
{
    if (files == NULL || files->begun == 0)
        return;
    struct tfs_buffer text = {0};
    const char *rest = error->message;
    const struct tfs_named_file *named = NULL; /* the file that the message begins with */
    for (const char *at = rest; *at != '\0'; at++) {
        bool is_line = tfs_string_begins(at, "line ");
        char *end = NULL;
        uint64_t number =
            is_line || tfs_string_begins(at, "skip.") ? strtoull(at + WORD_BYTES, &end, 10) : 0;
        const struct tfs_named_file *file = file_of(files, number);
        if (file == NULL)
            continue;
        if (at == error->message) {
            tfs_buffer_printf(&text, "%s: ", file->name);
            named = file;
        }
        tfs_buffer_printf(&text, "%.*s%" PRIu64, (int)(at + WORD_BYTES - rest), rest,
                          number - file->file.lines_before);
        if (is_line && file != named)
            tfs_buffer_printf(&text, " of %s", file->name);
        rest = end;
    }
    if (rest == error->message && error->code == EINVAL)
        tfs_buffer_printf(&text, "%s: ", files->list.items[files->begun - 1].name);
    tfs_buffer_printf(&text, "%s", rest);
    if (!text.failed)
        tfs_error_set(error, error->code, "%s", text.data);
    tfs_buffer_destroy(&text);
}

void tfs_file_names_destroy(struct tfs_file_names *files)
{
    free(files->list.items);
    tfs_arena_destroy(&files->arena);
    *files = (struct tfs_file_names){0};
}
