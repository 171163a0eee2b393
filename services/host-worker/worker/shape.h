/* Between the runtime's shapes and the protos'. */
#pragma once

#include "common/message/message.h"
#include "paddock/v1/sandboxes.pb-c.h"
#include "services/host-worker/launch/machine.h"

/* An absent shape is all zeros. */
static inline vm_shape shape_from_message(const Paddock__V1__Shape *shape)
{
    return shape ? (vm_shape){shape->vcpus, shape->memory_mib, shape->disk_mib} : (vm_shape){0};
}

static inline Paddock__V1__Shape *shape_to_message(const vm_shape *shape, pd_arena *arena)
{
    Paddock__V1__Shape *message = pd_message_new(arena, &paddock__v1__shape__descriptor);
    message->vcpus = shape->vcpus;
    message->memory_mib = shape->memory_mib;
    message->disk_mib = shape->disk_mib;
    return message;
}

static inline bool shape_equal(const vm_shape *a, const vm_shape *b)
{
    return a->vcpus == b->vcpus && a->memory_mib == b->memory_mib && a->disk_mib == b->disk_mib;
}
