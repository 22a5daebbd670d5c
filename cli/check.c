#include "cli/check.h"

#include "base/frame.h"
#include "cluster/node/check.h"
#include "fs/refusals.h"

#include <inttypes.h>
#include <stdio.h>

static void print(void *context, bool newer, const char *line)
{
    struct tfs_buffer text = {0};
    (void)context;
    tfs_put_escaped(&text, line);
    printf("%s: %.*s\n", newer ? "newer" : "damaged", (int)text.size,
           text.size > 0 ? text.data : "");
    fflush(stdout);
    tfs_buffer_destroy(&text);
}

int tfs_command_check(const char *directory, struct tfs_error *error)
{
    struct tfs_env env = tfs_env_system();
    struct tfs_check check = {.report = print};
    TFS_TRY(tfs_node_check(&env, directory, &check, error));
    if (check.damaged > 0)
        return tfs_fail(error, EIO, "%s is damaged in %" PRIu64 " place%s", directory,
                        check.damaged, check.damaged == 1 ? "" : "s");
    if (check.newer > 0)
        return tfs_fail(error, ENOTSUP, "%s cannot be verified: " TFS_USE_NEWER, directory);
    printf("ok: tablets %" PRIu64 ", blocks %" PRIu64 ", bytes %" PRIu64 "\n", check.tablets,
           check.blocks, check.bytes);
    return 0;
}
