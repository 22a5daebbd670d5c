/* A tablet's manifest: its schemas, ledger, history and rowsets. */
#include "engine/tablet/manifest.h"
#include "engine/tablet/dump.h"
#include "engine/tablet/ledger.h"
#include "support/fuzz.h"

/* A manifest holds it as bytes, which are decoded only when a tablet is opened. */
static void decode_ledger(struct tfs_slice file)
{
    struct tfs_error error;
    struct tfs_manifest manifest;
    struct tfs_ledger ledger = {0};
    if (tfs_manifest_decode(file, 0, &manifest, &error) == 0)
        tfs_ledger_decode(tfs_buffer_slice(&manifest.checkpoint.ledger), &ledger, &error);
    tfs_ledger_destroy(&ledger);
    tfs_manifest_destroy(&manifest);
}

void fuzz(struct tfs_cursor *input)
{
    struct tfs_error error;
    struct tfs_buffer file = fuzz_rest(input), text = {0};
    tfs_manifest_dump(tfs_buffer_slice(&file), &text, &error);
    decode_ledger(tfs_buffer_slice(&file));
    tfs_buffer_destroy(&text);
    tfs_buffer_destroy(&file);
}
