/* The responses of calls that changed something, by idempotency key. A failed call leaves none. */
#pragma once

#include "services/template-builder/tables/scope.h"

struct call_record {
    const char *key; /* empty: nothing is found or saved */
    const char *request_digest;
};

/* 1 after filling `response`, or 0. It fails if the key was used for another request. */
int calls_find(const struct scope *scope, struct call_record record, ProtobufCMessage *response,
               pd_error *err);

int calls_save(const struct scope *scope, struct call_record record,
               const ProtobufCMessage *response, pd_error *err);
