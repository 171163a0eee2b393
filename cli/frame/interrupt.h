/* For commands that must tidy up before they end: notes the signals that would end the process. */
#pragma once

#include "common/loop/loop.h"

/* So many end the process without more ado, unless it watches them. */
enum { CLI_INSISTENT_INTERRUPTS = 3 };

/* From now on SIGHUP, SIGINT, SIGQUIT and SIGTERM are noted, unless the process was started with
 * them ignored, and a closed pipe is an error of the write. */
void cli_catch_interrupts(void);

/* The last such signal, or 0. */
int cli_interrupt(void);

/* Fails with PD_CANCELLED once there has been one. */
int cli_check_interrupt(pd_error *err);

/* Has the loop call `callback` at each such signal and each SIGWINCH, until cli_unwatch_signals. */
pd_watch *cli_watch_signals(pd_loop *loop, pd_callback *callback, void *user, pd_error *err);
void cli_unwatch_signals(pd_watch *watch);

/* For that callback: the next signal that has come, or 0. */
int cli_next_signal(void);
