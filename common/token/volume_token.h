/* A volume's access token. Like an API key, it passes between services as pd_api_key_hash of it. */
#pragma once

#include <stdbool.h>

/* The prefix, then 64 lower-case hex digits. */
#define PD_VOLUME_TOKEN_PREFIX "pdv_"
#define PD_VOLUME_TOKEN_DIGITS 64

/* Whether `text`, which may be NULL, has the form of one. */
bool pd_volume_token_well_formed(const char *text);
