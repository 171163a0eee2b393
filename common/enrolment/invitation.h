/* A join token's secret: an Invitation as one word that survives a shell, YAML and a clipboard. */
#pragma once

#include "common/base/arena.h"
#include "paddock/internal/v1/enrolment.pb-c.h"

#define PD_MAX_INVITATION_SIZE (64 * PD_KIB)

typedef Paddock__Internal__V1__Invitation pd_invitation;

char *pd_invitation_encode(const pd_invitation *invitation, pd_arena *arena);

/* Ignores a byte order mark and white space, also where a line was wrapped. */
int pd_invitation_decode(const char *text, pd_invitation **invitation, pd_arena *arena,
                         pd_error *err);
