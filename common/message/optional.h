/* protobuf's wrappers, by which a field tells zero from no number. */
#pragma once

#include "common/base/arena.h"
#include "google/protobuf/wrappers.pb-c.h"

Google__Protobuf__UInt32Value *pd_uint32_new(pd_arena *arena, uint32_t value);
/* NULL for zero. */
Google__Protobuf__UInt32Value *pd_uint32_unless_zero(pd_arena *arena, uint32_t value);
