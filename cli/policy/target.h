/* Destinations as people write them: a name, an address or a range, perhaps with a port or a path,
 * or a URL. */
#pragma once

#include "common/base/arena.h"
#include "paddock/v1/network.pb-c.h"

/* In the order of paddock.v1.Protocol, from PROTOCOL_HTTP on; ended by NULL. */
extern const char *const protocol_names[];

/* What is absent is NULL. */
typedef struct target {
    char *host; /* exactly one of these two is set; they and the ports are in normal form */
    char *cidr;
    char *ports;
    char *scheme_port;              /* the usual one */
    Paddock__V1__Protocol protocol; /* the scheme's */
    char *path;                     /* as written, with any query */
} target;

int parse_target(const char *written, pd_arena *arena, target *out, pd_error *err);

/* Whether it is a name, an address or a range, and no more. */
bool target_is_bare(const target *t);

/* Adds the target to a rule that has its action. One that is not bare needs a rule to itself. */
int add_target(Paddock__V1__NetworkRule *rule, const target *t, pd_arena *arena, pd_error *err);
