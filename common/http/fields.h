/* Headers and trailers. */
#pragma once

#include "common/base/buffer.h"

/* Names are lower case. Neither part holds a NUL or a line break. Lists end with a NULL name. */
typedef struct pd_http_header {
    const char *name;
    const char *value;
} pd_http_header;

/* The first value of `name`, which is given in lower case, or NULL. */
const char *pd_http_find(const pd_http_header *fields, const char *name);

/* Whether some field `name` has `item` among its comma-separated items, in any letter case. */
bool pd_http_lists(const pd_http_header *fields, const char *name, const char *item);

/* Whether `text` could be a method, and whether it could be a field's name in lower case. */
bool pd_http_is_token(const char *text);
bool pd_http_is_name(const char *text);

/* Whether fields of this name frame a message or describe one connection. Those who send messages
 * write such fields themselves, so a relay must not pass them on. */
bool pd_http_is_hop_by_hop(const char *name);
