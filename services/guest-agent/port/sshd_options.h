/* The command line of an OpenSSH server for one login. It touches no file. */
#pragma once

#include "services/guest-agent/process/plan.h"

/* sshd allows a session 1,000 variables, its own included, and Linux an argument 128 KiB. */
#define SSHD_MAX_VARIABLES 900
#define SSHD_MAX_VARIABLE_BYTES (120 * PD_KIB)

/* The values of its `-o` options, ended by NULL; or NULL. `plan` is that of a command of the
 * user's, and `shadow` the text of /etc/shadow. */
char **sshd_options(const char *public_key, const struct plan *plan, const char *shadow,
                    pd_arena *arena, pd_error *err);
