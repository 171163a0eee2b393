/* Secrets' names, and the text that stands for them. Names match in any letter case. */
#pragma once

#include <stdbool.h>

#include "common/base/arena.h"

#define PD_MAX_SECRET_NAME 128
/* How many a sandbox's policy may use. */
#define PD_MAX_POLICY_SECRETS 32

/* A placeholder is the prefix, the name in lower case, and the suffix. No encoding changes it. */
#define PD_PLACEHOLDER_PREFIX "paddock."
#define PD_PLACEHOLDER_SUFFIX ".placeholder"
/* In the value of a header rule, around a name. */
#define PD_SECRET_REFERENCE_OPEN "${secrets."
#define PD_SECRET_REFERENCE_CLOSE "}"

int pd_secret_name_check(const char *name, pd_error *err);
char *pd_secret_placeholder(const char *name, pd_arena *arena);

/* If `text` starts with a reference, copies the name, and returns what follows it. Else NULL. */
const char *pd_secret_reference_read(const char *text, char name[PD_MAX_SECRET_NAME + 1]);
