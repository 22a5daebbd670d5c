#include "cli/serve.h"

#include "cli/http.h"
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
    struct tfs_own_process process;
    TFS_TRY(tfs_own_process_start(&process, options, true, directory, error));
    struct tfs_node_options serving = {
        .directory = directory, .listen = listen, .masters = masters, .interrupted = interrupted};
    struct tfs_node *node = NULL;
    struct tfs_http *http = NULL;
    const char *metrics = options->metrics_address;
    int code = metrics != NULL ? tfs_http_start(metrics, &http, error) : 0;
    if (code == 0)
        code = tfs_own_process_open_node(&process, serving, &node, error);
    if (code == 0) {
        int received = 0;
        tfs_http_show(http, node);
        tfs_log(process.runtime, TFS_LOG_INFO, "serving %s on %s", directory, listen);
        sigwait(&signals, &received);
    }
    tfs_http_destroy(http);
    if (code == 0) {
        tfs_node_destroy(node);
        tfs_log(process.runtime, TFS_LOG_INFO, "stopped");
    }
    tfs_own_process_stop(&process);
    return code == EINTR ? 0 : code;
}
