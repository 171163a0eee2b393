/* E2B's bodies and queries, from text that has ' for ". */
#pragma once

#include "common/http/url.h"
#include "common/json/json.h"
#include "tests/unit/quotes.h"

/* A new reference. */
json_t *quoted_json(const char *text);

pd_url_query query_of(const char *text, pd_arena *arena);

/* Fail the test unless the two are the same JSON, in any order of keys. */
void assert_json(const json_t *actual, const char *expected);
void assert_message(const ProtobufCMessage *actual, const char *expected);
