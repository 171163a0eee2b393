/* Reading the control plane's bodies, in which no setting is ever ignored. */
#pragma once

#include "common/json/json.h"

/* A setting for a feature that Paddock lacks. A list of them ends with a NULL field. */
struct e2b_lacking {
    const char *field;
    const char *harmless; /* the JSON of the value, besides null, that asks for nothing */
    const char *feature;
};

/* Takes the settings out of `body`, and fails if one of them asks for something. */
int e2b_drop_settings(json_t *body, const struct e2b_lacking *settings, pd_error *err);

/* Takes a member out of `body`. It is a new reference, or NULL if that is absent or null. */
json_t *e2b_take_member(json_t *body, const char *field);

/* Refuses unknown fields. */
int e2b_decode(const ProtobufCMessageDescriptor *descriptor, const json_t *body, pd_arena *arena,
               void *message, pd_error *err);
