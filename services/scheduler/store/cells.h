/* The scheduler's own kinds of value, in statements and rows. */
#pragma once

#include "common/db/db.h"
#include "services/scheduler/policy/sandbox.h"

/* Three columns. */
#define SHAPE_VALUES(shape)                                                                        \
    pd_db_int((shape).vcpus), pd_db_int((shape).memory_mib), pd_db_int((shape).disk_mib)
struct shape next_shape(pd_db_rows *rows);

/* A protobuf message as bytea, with NULL for SQL's null. `message` points at a pointer. */
pd_db_value message_value(const void *message, pd_arena *arena);
int next_message(pd_db_rows *rows, const ProtobufCMessageDescriptor *descriptor, void *message,
                 pd_arena *arena, pd_error *err);
