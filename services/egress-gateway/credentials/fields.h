/* Lists of HTTP fields, each ended by a NULL name. Names are in lower case. */
#pragma once

#include "common/http/exchange.h"

size_t fields_count(const pd_http_header *fields);

/* A new list that shares the text, and has no field `name`; or just one, if `value` is given. */
pd_http_header *fields_with(const pd_http_header *fields, const char *name, const char *value,
                            pd_arena *arena);

/* The items, between commas, of all the fields `name`: trimmed, in lower case, ended by NULL. */
char **fields_items(const pd_http_header *fields, const char *name, pd_arena *arena);
