/* Unary calls that go on while the loop runs, and are tried again as client_call's are. */
#pragma once

#include "cli/client/client.h"

typedef struct background {
    client *api;
    pd_list calls;
} background;

/* `err` is NULL on success. */
typedef void background_callback(void *user, const pd_error *err);

void background_init(background *set, client *api);

/* Copies `request`. `done` may be NULL. */
void background_call(background *set, const pd_method *method, const ProtobufCMessage *request,
                     background_callback *done, void *user);

/* Cancels the calls that are under way; their callbacks never run. */
void background_done(background *set);
