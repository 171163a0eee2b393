/* For commands that must tidy up before they end: notes the signals that would end the process. */
#pragma once

#include "common/base/error.h"

/* So many end the process without more ado, unless it reads cli_signal_fd. */
enum { CLI_INSISTENT_INTERRUPTS = 3 };

/* From now on SIGHUP, SIGINT, SIGQUIT and SIGTERM are noted, unless the process was started with
 * them ignored, and a closed pipe is an error of the write. */
void cli_catch_interrupts(void);

/* The last such signal, or 0. */
int cli_interrupt(void);

/* Fails with PD_CANCELLED once there has been one. */
int cli_check_interrupt(pd_error *err);

/* A descriptor that yields one byte, the number, for each such signal and each SIGWINCH. */
int cli_signal_fd(void);
