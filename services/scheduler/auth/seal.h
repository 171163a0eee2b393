/* Messages that are stored encrypted. */
#pragma once

#include "services/scheduler/auth/secret.h"
#include "services/scheduler/policy/network.h"
#include "services/scheduler/policy/request.h"

ProtobufCBinaryData seal_message(const struct digest *key, const ProtobufCMessage *message,
                                 pd_arena *arena);
/* NULL if it is damaged, or was sealed under another key. */
void *unseal_message(const struct digest *key, ProtobufCBinaryData sealed,
                     const ProtobufCMessageDescriptor *descriptor, pd_arena *arena);

/* One key serves a tenant, so a fork can copy its parent's environment as it is. */
void seal_environment(const struct secret *secret, struct sandbox *sandbox,
                      const environment *variables, pd_arena *arena);
environment *unseal_environment(const struct secret *secret, const struct sandbox *sandbox,
                                pd_arena *arena, pd_error *err);

/* The same for its policy, whose header rules may hold credentials. */
void seal_policy(const struct secret *secret, struct sandbox *sandbox, const policy_record *record,
                 pd_arena *arena);
policy_record *unseal_policy(const struct secret *secret, const struct sandbox *sandbox,
                             pd_arena *arena, pd_error *err);

/* The same for the defaults of the start that it has begun. Both take NULL for none. */
void seal_defaults(const struct secret *secret, struct sandbox *sandbox,
                   const template_record *defaults, pd_arena *arena);
int unseal_defaults(const struct secret *secret, const struct sandbox *sandbox,
                    template_record **defaults, pd_arena *arena, pd_error *err);
