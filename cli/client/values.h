/* Options' values as fields of requests. They live in the arena. */
#pragma once

#include "cli/frame/command.h"
#include "common/message/optional.h"
#include "common/message/time.h"

/* Each is NULL for an option that was not given. */
Google__Protobuf__UInt32Value *optional_number(pd_arena *arena, cli_number number);
Google__Protobuf__Duration *optional_duration(pd_arena *arena, cli_number milliseconds);
Google__Protobuf__Timestamp *optional_time(pd_arena *arena, cli_number unix_us);

/* Adds the pairs to the map field `field`. */
void put_pairs(ProtobufCMessage *message, const char *field, cli_pairs pairs, pd_arena *arena);
