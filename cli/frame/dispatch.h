#pragma once

#include "cli/frame/command.h"

/* Runs the command that `words` name, reports its error, and returns the exit code. `commands` and
 * `words` end with NULL. */
int cli_dispatch(const cli_command *const *commands, char *const *words);
