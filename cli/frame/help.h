/* Help, made from the tables and printed on stdout. */
#pragma once

#include "cli/frame/command.h"

/* Lists the commands of `group`, or all if it is NULL. `commands` ends with NULL. */
void cli_print_overview(const cli_command *const *commands, const char *group);

void cli_print_help(const cli_command *command);
