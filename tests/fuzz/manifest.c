/* A tablet's manifest: its schemas, ledger, history and rowsets. */
#include "engine/tablet/dump.h"
#include "support/fuzz.h"

void fuzz(struct tfs_cursor *input)
{
    struct tfs_error error;
    struct tfs_buffer file = fuzz_rest(input), text = {0};
    tfs_manifest_dump(tfs_buffer_slice(&file), &text, &error);
    tfs_buffer_destroy(&text);
    tfs_buffer_destroy(&file);
}
