/* JSON values to the fields that are neither enums nor messages. Private to this folder. */
#pragma once

#include "common/json/json.h"

/* Stores `value` at `out` in the C type that protobuf-c gives to `type`. */
int pd_json_to_scalar(ProtobufCType type, const json_t *value, pd_arena *arena, void *out,
                      pd_error *err);
