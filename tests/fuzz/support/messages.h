/* Protobuf messages and JSON in fuzz targets. */
#pragma once

#include "common/json/json.h"
#include "common/message/message.h"
#include "tests/fuzz/support/fuzz.h"

/* From JSON if the bytes start with '{', and else from the wire form. NULL if they are neither. */
void *fuzz_message(const ProtobufCMessageDescriptor *type, fuzz_bytes bytes, pd_arena *arena);

/* The request or the response of a public method, which a line such as "CreateSandbox" or
 * "CreateSandbox response" names. NULL if there is none. */
const ProtobufCMessageDescriptor *fuzz_type(fuzz_bytes *rest, pd_arena *arena);

/* Requires that another service would take the message. */
void fuzz_require_sendable(const void *message);
bool fuzz_same_message(const void *a, const void *b);

/* A new reference, or NULL. */
json_t *fuzz_json(fuzz_bytes bytes);
