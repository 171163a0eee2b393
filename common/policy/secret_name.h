/* The names of secrets and of identity tokens, and the text that stands for them. Names match in
 * any letter case. */
#pragma once

#include <stdbool.h>

#include "common/base/arena.h"

#define PD_MAX_SECRET_NAME 128
#define PD_MAX_TOKEN_NAME 64
/* How many a sandbox's policy may use, of both together. */
#define PD_MAX_POLICY_SECRETS 32

/* A placeholder is the prefix, the name in lower case, and the suffix. No encoding changes it. */
#define PD_PLACEHOLDER_PREFIX "paddock."
#define PD_PLACEHOLDER_SUFFIX ".placeholder"
/* In the value of a header rule, around a name. */
#define PD_SECRET_REFERENCE_OPEN "${secrets."
#define PD_SECRET_REFERENCE_CLOSE "}"
#define PD_TOKEN_REFERENCE_OPEN "${tokens."
/* In leases and logs, a token passes for a secret with this before its name. No secret has a dot.
 */
#define PD_TOKEN_LEASE_PREFIX "tokens."

int pd_secret_name_check(const char *name, pd_error *err);
int pd_token_name_check(const char *name, pd_error *err);
char *pd_secret_placeholder(const char *name, pd_arena *arena);

/* If `text` starts with a reference, copies the name, and returns what follows it. Else NULL. */
const char *pd_secret_reference_read(const char *text, char name[PD_MAX_SECRET_NAME + 1]);
/* The same for a reference to either. It gives the name that a lease has. */
const char *pd_reference_read(const char *text, char name[PD_MAX_SECRET_NAME + 1]);

/* Whether a list that NULL ends has `name`, in any letter case. */
bool pd_secret_names_include(const char *const *names, const char *name);
