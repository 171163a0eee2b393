/* The identity that Activate gave this sandbox. One never changes, so any thread may read it. */
#pragma once

#include "common/base/arena.h"
#include "services/guest-agent/call/messages.h"

struct defaults {
    unsigned references; /* counted on the loop's thread */
    pd_arena arena;
    const ActivateRequest *given;
    bool trusting; /* commands get trust_variables */
};

/* Copies `request`. */
struct defaults *defaults_new(const ActivateRequest *request, bool trusting);
struct defaults *defaults_ref(struct defaults *defaults);
/* Accepts NULL. */
void defaults_unref(struct defaults *defaults);

/* `requested`, or else the template's user, or else root. */
const char *defaults_user(const struct defaults *defaults, const char *requested);
