/* Answers a registry's 401: with the password itself, or with a token that it buys. */
#pragma once

#include "services/template-builder/oci/web.h"

typedef struct login_challenge {
    bool basic, bearer;
    const char *realm, *service; /* of the Bearer challenge; may be NULL */
} login_challenge;

/* `text` is the value of WWW-Authenticate, and may be NULL. */
login_challenge login_read_challenge(const char *text, pd_arena *arena);

typedef struct login {
    const char *username, *password; /* NULL for none */
    const char *repository;
} login;

/* The value for Authorization, in `arena`. NULL on failure. */
const char *login_answer(const login *who, web *client, const web_reply *refusal, pd_arena *arena,
                         pd_error *err);

/* Says that `host` would not have it, and returns -1. */
int login_refused(const login *who, const char *host, pd_error *err);
