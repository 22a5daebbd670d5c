/* LMDB trusts its page headers, which have no checksums, so damage there can end a process. */
#include "meta/archive.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void read_and_exit(struct tfs_env *env, const char *directory)
{
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT};
    const struct tfs_catalog *catalog = NULL;
    struct tfs_error ignored;
    for (size_t i = 0; i < TFS_COUNT(fatal); i++)
        signal(fatal[i], SIG_DFL);
    prctl(PR_SET_DUMPABLE, 0);
    close(STDERR_FILENO);
    tfs_archive_read(env, directory, &catalog, &ignored);
    _exit(0);
}

int tfs_archive_probe(struct tfs_env *env, const char *directory, struct tfs_error *error)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        read_and_exit(env, directory);
    if (child < 0)
        return tfs_fail(error, errno, "cannot start a process: %s", strerrordesc_np(errno));
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    int cause = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (cause == SIGSEGV || cause == SIGBUS || cause == SIGFPE || cause == SIGABRT)
        return tfs_fail(error, EIO, "the pages of %s/data.mdb are damaged", directory);
    return 0;
}
