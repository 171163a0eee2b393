/* API keys. Only a key's hash is stored, or passed between services. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The prefix and 40 lower-case hex digits, the form that E2B's SDKs insist on, and a NUL. */
#define PD_API_KEY_PREFIX "e2b_"
#define PD_API_KEY_SIZE 45
#define PD_API_KEY_HASH_SIZE 32

void pd_api_key_generate(char key[PD_API_KEY_SIZE]);

/* Whether `text`, which may be NULL, has the form of a key. */
bool pd_api_key_well_formed(const char *text);

/* SHA-256. A key holds 160 random bits, so it needs neither a salt nor a slow hash. */
void pd_api_key_hash(const char *key, uint8_t hash[PD_API_KEY_HASH_SIZE]);
