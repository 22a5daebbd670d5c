#include "fs/read/parquet/scratch.h"

#include "base/file.h"

#include <stdlib.h>

#define MEMORY_BYTES (4 * TFS_MIB)
#define MAX_BYTES_IN_MEMORY (128 * TFS_KIB)
#define BLOCK_BYTES (4 * TFS_KIB)
/* A file is only appended to, so past this its successor begins. */
#define SLAB_BYTES ((uint64_t)16 << 30)

struct tfs_slab {
    struct tfs_file *file;
    uint64_t end;
    size_t users;
};

struct kept {
    struct tfs_content content;
    struct tfs_scratch *scratch;
    struct tfs_slab *slab; /* NULL if the bytes are in `data` */
    uint64_t offset;
    char data[];
};

void tfs_scratch_init(struct tfs_scratch *scratch, struct tfs_runtime *runtime)
{
    *scratch = (struct tfs_scratch){.runtime = runtime, .memory.limit_bytes = MEMORY_BYTES};
    tfs_monitor_init(&scratch->lock, runtime->env);
}

static uint64_t in_blocks(uint64_t bytes)
{
    return (bytes + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static int read_kept(struct tfs_content *content, uint64_t offset, char *data, size_t size,
                     struct tfs_error *error)
{
    struct kept *kept = TFS_CONTAINER(content, struct kept, content);
    if (kept->slab != NULL)
        return tfs_file_read(kept->slab->file, kept->offset + offset, data, size, error);
    memcpy(data, kept->data + offset, size);
    return 0;
}

static void leave_slab(struct tfs_scratch *scratch, struct tfs_slab *slab)
{
    tfs_lock(&scratch->lock);
    bool last = --slab->users == 0;
    if (last && scratch->slab == slab)
        scratch->slab = NULL;
    tfs_unlock(&scratch->lock);
    if (last) {
        tfs_file_close(slab->file);
        free(slab);
    }
}

static void destroy_kept(struct tfs_content *content)
{
    struct kept *kept = TFS_CONTAINER(content, struct kept, content);
    if (kept->slab == NULL) {
        tfs_budget_release(&kept->scratch->memory, content->size);
    } else {
        struct tfs_error freed_with_the_slab;
        tfs_file_punch(kept->slab->file, kept->offset, in_blocks(content->size),
                       &freed_with_the_slab);
        leave_slab(kept->scratch, kept->slab);
    }
    free(kept);
}

static int place_locked(struct tfs_scratch *scratch, struct kept *kept, struct tfs_error *error)
{
    if (scratch->slab == NULL || scratch->slab->end >= SLAB_BYTES) {
        struct tfs_runtime *runtime = scratch->runtime;
        struct tfs_slab *slab = calloc(1, sizeof *slab);
        int code = slab == NULL ? tfs_no_memory(error)
                                : tfs_file_open(runtime->env, runtime->scratch_directory,
                                                TFS_OPEN_SCRATCH, &slab->file, error);
        if (code != 0) {
            free(slab);
            return code;
        }
        scratch->slab = slab;
    }
    kept->slab = scratch->slab;
    kept->offset = kept->slab->end;
    kept->slab->end += in_blocks(kept->content.size);
    kept->slab->users++;
    return 0;
}

static int write_out(struct kept *kept, struct tfs_slice bytes, struct tfs_error *error)
{
    tfs_lock(&kept->scratch->lock);
    int code = place_locked(kept->scratch, kept, error);
    tfs_unlock(&kept->scratch->lock);
    if (code != 0) {
        free(kept);
        return code;
    }
    code = tfs_file_write(kept->slab->file, kept->offset, bytes.data, bytes.size, error);
    if (code != 0)
        destroy_kept(&kept->content);
    return code;
}

int tfs_scratch_keep(struct tfs_scratch *scratch, struct tfs_slice bytes, struct tfs_content **out,
                     struct tfs_error *error)
{
    bool small = bytes.size <= MAX_BYTES_IN_MEMORY && tfs_budget_try(&scratch->memory, bytes.size);
    struct kept *kept = malloc(sizeof *kept + (small ? bytes.size : 0));
    if (kept == NULL) {
        tfs_budget_release(&scratch->memory, small ? bytes.size : 0);
        return tfs_no_memory(error);
    }
    *kept = (struct kept){{bytes.size, read_kept, destroy_kept, NULL}, .scratch = scratch};
    if (small)
        memcpy(kept->data, bytes.data, bytes.size);
    else
        TFS_TRY(write_out(kept, bytes, error));
    *out = &kept->content;
    return 0;
}
