#include "cli/daemon.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* No message holds this byte. */
static const char ready_byte = '\0';

static _Noreturn void relay(int messages, pid_t child)
{
    for (char byte; read(messages, &byte, 1) == 1; fputc(byte, stderr)) {
        if (byte == ready_byte)
            _exit(EXIT_SUCCESS);
    }
    int status = 0;
    if (waitpid(child, &status, 0) == child && WIFSIGNALED(status))
        fprintf(stderr, "tabletfs: the process died as it started: %s\n",
                strsignal(WTERMSIG(status)));
    _exit(EXIT_FAILURE);
}

static int fail_start(struct tfs_error *error)
{
    return tfs_fail(error, errno, "cannot go into the background: %s", strerror(errno));
}

int tfs_daemon_start(struct tfs_error *error)
{
    int messages[2];
    pid_t child = pipe(messages) == 0 ? fork() : -1;
    if (child < 0)
        return fail_start(error);
    if (child > 0) {
        close(messages[1]);
        relay(messages[0], child);
    }
    int nowhere = open("/dev/null", O_RDWR);
    if (dup2(messages[1], STDERR_FILENO) < 0 || nowhere < 0 || dup2(nowhere, STDIN_FILENO) < 0 ||
        dup2(nowhere, STDOUT_FILENO) < 0 || setsid() < 0)
        return fail_start(error);
    /* Whoever reads a pipe that the shell left open here would wait for as long as the mount. */
    closefrom(STDERR_FILENO + 1);
    return 0;
}

void tfs_daemon_ready(int log)
{
    (void)!write(STDERR_FILENO, &ready_byte, 1);
    dup2(log >= 0 ? log : STDOUT_FILENO, STDERR_FILENO);
}
