#include "tests/unit/scheduler/samples.h"

pd_arena arena;

int samples_teardown(void **state)
{
    (void)state;
    pd_arena_done(&arena);
    return 0;
}

void *parse(const ProtobufCMessageDescriptor *descriptor, const char *json)
{
    char *text = pd_arena_strdup(&arena, json);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    void *message;
    pd_error err;
    assert_ok(pd_json_decode(descriptor, text, strlen(text), PD_JSON_REFUSE_UNKNOWN, &arena,
                             &message, &err),
              &err);
    return message;
}

char *repeated(size_t length)
{
    return memset(pd_arena_alloc(&arena, length + 1), 'a', length);
}

struct sandbox sandbox_in(sandbox_state state)
{
    return (struct sandbox){.id = "s",
                            .tenant_id = "t",
                            .template = DEFAULT_TEMPLATE,
                            .shape = DEFAULT_SHAPE,
                            .labels = "{\"team\":\"red\"}",
                            .timeout_ms = NO_TIMEOUT,
                            .create_time = NOW,
                            .update_time = NOW,
                            .host_id = "h",
                            .runtime = "qemu-kvm",
                            .generation = 1,
                            .state = state,
                            .failure = ""};
}
