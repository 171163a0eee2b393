/* JSON that is written with ' for ", which keeps the cases readable. Results live in `memory`. */
#pragma once

#include "common/json/json.h"
#include "tests/unit/unit.h"

static inline char *with_replaced(const char *text, char from, char to, pd_arena *memory)
{
    char *copy = pd_arena_strdup(memory, text);
    for (char *at = copy; (at = strchr(at, from));)
        *at = to;
    return copy;
}

static inline char *double_quoted(const char *text, pd_arena *memory)
{
    return with_replaced(text, '\'', '"', memory);
}

static inline char *single_quoted(const char *text, pd_arena *memory)
{
    return with_replaced(text, '"', '\'', memory);
}

/* Fails the test unless `json` is such a message. */
static inline void *quoted_message(const ProtobufCMessageDescriptor *descriptor, const char *json,
                                   pd_arena *memory)
{
    void *message = NULL;
    pd_error err;
    assert_ok(pd_json_decode(descriptor, double_quoted(json, memory), strlen(json),
                             PD_JSON_REFUSE_UNKNOWN, memory, &message, &err),
              &err);
    return message;
}
