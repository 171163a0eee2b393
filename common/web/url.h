/* An http or https URL, taken apart just as curl will read it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/arena.h"

typedef struct pd_web_url {
    const char *text;   /* without a login */
    const char *origin; /* "https://host:443" */
    const char *host, *path;
    uint16_t port;
    bool secure;
    const char *username, *password; /* NULL if it has none */
} pd_web_url;

/* `text` may be relative to `base`, which may be NULL. */
bool pd_web_url_parse(const char *text, const pd_web_url *base, pd_arena *arena,
                      pd_web_url *parsed);
