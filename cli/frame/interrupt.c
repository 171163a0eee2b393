#include "cli/frame/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/frame/command.h"

static volatile sig_atomic_t last_interrupt;
static volatile sig_atomic_t interrupts_left = CLI_INSISTENT_INTERRUPTS;
static volatile sig_atomic_t has_reader;
static int signal_pipe[2] = {-1, -1};

static void note(int number)
{
    int saved_errno = errno;
    if (number != SIGWINCH) {
        last_interrupt = number;
        if (!has_reader && --interrupts_left == 0)
            _exit(CLI_EXIT_SIGNAL_BASE + number);
    }
    /* The pipe is full only when nobody reads it. */
    (void)!write(signal_pipe[1], &(char){(char)number}, 1);
    errno = saved_errno;
}

void cli_catch_interrupts(void)
{
    static const int caught[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
    if (signal_pipe[0] >= 0)
        return;
    pd_assert(pipe2(signal_pipe, O_CLOEXEC | O_NONBLOCK) == 0);
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < PD_COUNT(caught); i++) {
        struct sigaction before;
        if (sigaction(caught[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(caught[i], &(struct sigaction){.sa_handler = note, .sa_flags = SA_RESTART},
                      NULL);
    }
}

int cli_interrupt(void)
{
    return last_interrupt;
}

int cli_check_interrupt(pd_error *err)
{
    int number = last_interrupt;
    return number ? pd_fail(err, PD_CANCELLED, "interrupted by SIG%s", sigabbrev_np(number)) : 0;
}

pd_watch *cli_watch_signals(pd_loop *loop, pd_callback *callback, void *user, pd_error *err)
{
    cli_catch_interrupts();
    pd_watch *watch = pd_watch_new(loop, signal_pipe[0], callback, user, err);
    if (watch)
        pd_watch_want(watch, true, false);
    has_reader = watch != NULL;
    return watch;
}

void cli_unwatch_signals(pd_watch *watch)
{
    pd_watch_free(watch);
    has_reader = false;
}

int cli_next_signal(void)
{
    char number;
    return read(signal_pipe[0], &number, 1) == 1 ? number : 0;
}
