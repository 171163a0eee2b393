/* The API's messages in tools' results, as PD_JSON_PLAIN has them. */
#pragma once

#include "common/json/json.h"

/* `fields` names those that are shown, with spaces between; NULL is all. A NULL message gives {}.
 */
json_t *show_message(const void *message, const char *fields);
/* `messages` is an array of pointers. */
json_t *show_each(const void *messages, size_t count);
