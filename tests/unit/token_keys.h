/* A new key that signs grants, and the half that verifies them. */
#pragma once

#include "common/pki/pki.h"
#include "common/token/token.h"
#include "tests/unit/scratch.h"

typedef struct token_keys {
    pd_token_key *signing;
    pd_token_key *verifying;
} token_keys;

/* They are loaded from files, which this leaves in `folder`. */
static inline token_keys token_keys_make(const char *folder)
{
    pd_autoarena pd_arena arena = {0};
    pd_autofree char *private_pem = pd_pki_new_key(NULL);
    pd_autofree char *public_pem = pd_pki_public_key(private_pem, NULL);
    return (token_keys){
        pd_token_key_load_private(scratch_write(folder, "grant.key", private_pem, &arena), NULL),
        pd_token_key_load_public(scratch_write(folder, "grant.pub", public_pem, &arena), NULL)};
}

static inline void token_keys_done(token_keys *keys)
{
    pd_token_key_free(pd_take(keys->signing));
    pd_token_key_free(pd_take(keys->verifying));
}
