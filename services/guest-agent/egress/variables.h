/* The variables that lead programs with CAs of their own to the guest's. */
#pragma once

#include "common/base/arena.h"

struct trust_variable {
    const char *name; /* NULL ends the list */
    const char *value;
};

extern const struct trust_variable trust_variables[];

/* What a variable comes to when a template or a user sets it to `value`. That is `value`, but
 * options for Java come after the one for its truststore, unless they are empty or name one. */
const char *trust_variable_merge(const char *name, const char *value, pd_arena *arena);
