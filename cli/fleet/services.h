/* Paddock's own services, as members of the local fleet. */
#pragma once

#include "cli/fleet/member.h"

/* In the fleet's folder. While it holds a duration, the store waits that long before each read. */
#define READ_DELAY_FILE "run/store-read-delay"

/* The path of `paddock-<name>` beside the CLI, or NULL if it is not there. */
const char *service_program(const fleet *f, const char *name, pd_error *err);

/* The command line of `paddock-<program>`: the flags that name the member's settings, then `more`,
 * which ends with NULL or is NULL. The result is NULL if the program is missing. */
const char **service_command(const member *m, const char *program, const char *const *more,
                             pd_error *err);
