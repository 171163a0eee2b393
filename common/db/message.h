/* Messages in columns of bytes. */
#pragma once

#include "common/db/value.h"
#include "common/message/message.h"

/* A message as a value, and the next cell as a message, which is NULL for a null. */
pd_db_value pd_db_message(const void *message, pd_arena *arena);
int pd_db_next_message(pd_db_rows *rows, const ProtobufCMessageDescriptor *descriptor,
                       pd_arena *arena, void *message, pd_error *err);
