/* Finding Paddock's credentials in what a visitor sends, so that no sandbox comes to see one. */
#pragma once

#include <stdbool.h>

/* Whether there is an API key, a token for a port, a volume or an upload, or `access_token`
 * anywhere in `text`, or in the Basic login that it is. Other sandboxes' access tokens look like
 * any digest. */
bool holds_credential(const char *text, const char *access_token);
