/* A line of the credential-broker's master key file. docs/keys.md has the format. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { PD_MASTER_KEY_ID_LENGTH = 16, PD_WRAPPING_KEY_SIZE = 32 };

/* Both parts are derived from the key in the file, and neither reveals the other. */
typedef struct pd_master_key {
    char id[PD_MASTER_KEY_ID_LENGTH + 1];
    uint8_t wrapping_key[PD_WRAPPING_KEY_SIZE];
} pd_master_key;

/* False unless the line is 64 hex digits. */
bool pd_master_key_parse(const char *line, pd_master_key *key);
