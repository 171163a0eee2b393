/* JSON written with ' for ", which keeps the cases readable. */
#pragma once

#include "common/http/url.h"
#include "common/json/json.h"

/* A new reference. */
json_t *quoted_json(const char *text);

void *quoted_message(const ProtobufCMessageDescriptor *descriptor, const char *text,
                     pd_arena *arena);

pd_url_query query_of(const char *text, pd_arena *arena);

/* Fail the test unless the two are the same JSON, in any order of keys. */
void assert_json(const json_t *actual, const char *expected);
void assert_message(const ProtobufCMessage *actual, const char *expected);
