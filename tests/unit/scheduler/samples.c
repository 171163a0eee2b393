#include "tests/unit/scheduler/samples.h"

#include "tests/unit/quotes.h"

pd_arena arena;

int samples_teardown(void **state)
{
    (void)state;
    pd_arena_done(&arena);
    return 0;
}

void *parse(const ProtobufCMessageDescriptor *descriptor, const char *json)
{
    return quoted_message(descriptor, json, &arena);
}

char *repeated(size_t length)
{
    return memset(pd_arena_alloc(&arena, length + 1), 'a', length);
}

struct sandbox sandbox_in(sandbox_state state)
{
    struct sandbox sandbox = sandbox_new("t", &arena);
    sandbox.template = DEFAULT_TEMPLATE;
    sandbox.shape = DEFAULT_SHAPE;
    sandbox.labels = "{\"team\":\"red\"}";
    sandbox.create_time = sandbox.update_time = sandbox.snapshot_time = NOW;
    sandbox.host_id = "h";
    sandbox.generation = 1;
    sandbox.state = state;
    sandbox.has_vm = state == SANDBOX_STARTING || state == SANDBOX_RUNNING;
    return sandbox;
}

struct retention default_retention(void)
{
    struct retention retention = {.max_bytes = UINT64_MAX};
    assert_int_equal(retention_parse_tiers("1m:1h,1h:1d,6h:7d", &retention, NULL), 0);
    return retention;
}
