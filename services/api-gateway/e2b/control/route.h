/* A route of the control plane. Each part of it has a table of these, ended by a NULL pattern. */
#pragma once

#include "services/api-gateway/e2b/call.h"

/* A route has one of its last three members. */
struct e2b_route {
    const char *method;  /* NULL is any, and then also the paths below the pattern match */
    const char *pattern; /* fnmatch's, without the version */
    int (*serve)(struct e2b_call *call, pd_error *err);
    e2b_body_step *serve_body;
    const char *unsupported; /* the name of a feature, for the refusal */
};
