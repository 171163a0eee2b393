/* `${secrets.NAME}` in a server's settings. */
#pragma once

#include "common/policy/secret_name.h"

/* A copy in `arena`, with what `replace` gives in place of each reference. No other memory holds
 * any of that. */
char *references_replace(const char *text, const char *(*replace)(void *user, const char *name),
                         void *user, pd_arena *arena);

char *references_as_placeholders(const char *text, pd_arena *arena);
