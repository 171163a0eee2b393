/* Reading a command line. Errors suggest what was probably meant. */
#pragma once

#include "cli/frame/command.h"

/* The command that the first words name, or NULL. `commands` and `words` end with NULL. */
const cli_command *cli_find_command(const cli_command *const *commands, char *const *words,
                                    pd_error *err);

/* What follows `group` in the command's name: "list" for "sandbox". NULL if it is not in it. */
const char *cli_name_within(const cli_command *command, const char *group);

/* The command's options by number, with the common ones last. NULL after those. */
const cli_option *cli_option_at(const cli_command *command, size_t index);

/* Fills `call`, which is zeroed but for its arena, from the words after the command's name. */
int cli_parse(const cli_command *command, char *const *words, cli_call *call, pd_error *err);
