/* Images' names, as Docker reads them: [REGISTRY/]REPOSITORY[:TAG][@DIGEST]. */
#pragma once

#include <stdbool.h>

#include "common/base/arena.h"

/* What settings call Docker Hub. */
#define REGISTRY_HUB "hub"

typedef struct reference {
    const char *registry;   /* HOST[:PORT] in lower case, or REGISTRY_HUB */
    const char *repository; /* "library/python" */
    const char *tag;        /* "latest" if there is neither a tag nor a digest; else may be NULL */
    const char *digest;     /* "sha256:...", or NULL */
} reference;

/* White space around `text` does not count. `default_registry` must pass registry_name_parse.
 * Fails with PD_INVALID_ARGUMENT. */
int reference_parse(const char *text, const char *default_registry, pd_arena *arena,
                    reference *parsed, pd_error *err);

/* The full name with that digest, which means the same whatever the default registry. */
char *reference_pin(const reference *name, const char *pinned_digest, pd_arena *arena);

bool repository_is_valid(const char *text);

/* HOST[:PORT] or REGISTRY_HUB in normal form, or NULL if `text` is neither. */
const char *registry_name_parse(const char *text, pd_arena *arena);
/* The HOST[:PORT] that serves a registry's API. */
const char *registry_authority(const char *registry);
