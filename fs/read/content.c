#include "fs/read/content.h"

#include <stdlib.h>

struct memory_content {
    struct tfs_content content;
    struct tfs_buffer bytes;
};

static int read_memory(struct tfs_content *content, uint64_t offset, char *data, size_t size,
                       struct tfs_error *error)
{
    (void)error;
    struct memory_content *memory = TFS_CONTAINER(content, struct memory_content, content);
    if (size > 0)
        memcpy(data, memory->bytes.data + offset, size);
    return 0;
}

static void destroy_memory(struct tfs_content *content)
{
    struct memory_content *memory = TFS_CONTAINER(content, struct memory_content, content);
    tfs_buffer_destroy(&memory->bytes);
    free(memory);
}

int tfs_content_from_buffer(struct tfs_buffer *buffer, struct tfs_content **out,
                            struct tfs_error *error)
{
    struct memory_content *memory = buffer->failed ? NULL : malloc(sizeof *memory);
    if (memory == NULL) {
        tfs_buffer_destroy(buffer);
        return tfs_no_memory(error);
    }
    *memory = (struct memory_content){{buffer->size, read_memory, destroy_memory, NULL}, *buffer};
    *buffer = (struct tfs_buffer){0};
    *out = &memory->content;
    return 0;
}

int tfs_content_if_written(int code, struct tfs_buffer *text, struct tfs_content **out,
                           struct tfs_error *error)
{
    if (code == 0)
        return tfs_content_from_buffer(text, out, error);
    tfs_buffer_destroy(text);
    return code;
}
