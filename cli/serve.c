#include "cli/serve.h"

#include "cli/process.h"

#include <signal.h>

static sigset_t stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    return signals;
}

static bool interrupted(void)
{
    sigset_t signals = stop_signals();
    return sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0;
}

int tfs_command_serve(const char *directory, const char *listen, const char *masters,
                      const struct tfs_options *options, struct tfs_error *error)
{
    sigset_t signals = stop_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    /* Whoever reads the log may go away. */
    signal(SIGPIPE, SIG_IGN);
    struct tfs_process process;
    TFS_TRY(tfs_process_start(&process, options, true, directory, error));
    struct tfs_node_options serving = {
        .directory = directory, .listen = listen, .masters = masters, .interrupted = interrupted};
    struct tfs_node *node = NULL;
    int code = tfs_process_open_node(&process, serving, &node, error);
    if (code == 0) {
        int received = 0;
        tfs_log(process.runtime, TFS_LOG_INFO, "serving %s on %s", directory, listen);
        sigwait(&signals, &received);
        tfs_node_destroy(node);
        tfs_log(process.runtime, TFS_LOG_INFO, "stopped");
    }
    tfs_runtime_destroy(process.runtime);
    return code == EINTR ? 0 : code;
}
