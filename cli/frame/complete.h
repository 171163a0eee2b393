/* What a shell offers when the user presses Tab. */
#pragma once

#include "cli/frame/command.h"
#include "common/base/buffer.h"

/* `words` are those after the program's name; the last, perhaps empty, is the one being typed.
 * Appends a line for each word that could stand there: the word, a tab and what it means.
 * Returns whether the name of a file could stand there too. */
bool cli_complete(const cli_command *const *commands, char *const *words, pd_buffer *out);
