#include "cli/bench/scale/load.h"

#include "cli/bench/scale/hosts.h"
#include "cli/client/sandboxes.h"
#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/stream/unary.h"

enum { SANDBOX_TIMEOUT_MS = 4 * 3600 * 1000 };

struct caller {
    struct load *load;
    load_call *call;
    pd_unary *open;
};

struct load {
    plane *plane;
    load_kind kind;
    Paddock__V1__CreateSandboxRequest create;
    load_call *next, *end;
    size_t unanswered;
    pd_error failure;
    struct caller callers[LOAD_CLIENTS];
};

static void call_next(struct caller *caller);

static void answered(void *user, const void *response, const pd_error *err)
{
    struct caller *caller = user;
    struct load *load = caller->load;
    caller->open = NULL;
    caller->call->microseconds += pd_monotonic_us();
    load->unanswered--;
    if (load->kind == LOAD_REFUSAL && !err)
        pd_error_set(&load->failure, PD_INTERNAL, "", "a sandbox was placed without room for it");
    else if (err && !(load->kind == LOAD_REFUSAL && pd_error_is(err, PD_REASON_NO_CAPACITY)))
        pd_error_set(&load->failure, err->code, "", "%s", err->message);
    else if (load->kind == LOAD_CREATE)
        pd_text_copy(caller->call->sandbox_id, PD_ID_SIZE,
                     ((const Paddock__V1__CreateSandboxResponse *)response)->sandbox->id);
    call_next(caller);
}

static void call_next(struct caller *caller)
{
    struct load *load = caller->load;
    if (load->next == load->end)
        return;
    caller->call = load->next++;
    caller->call->microseconds = -pd_monotonic_us();
    char key[PD_ID_SIZE];
    pd_random_id(key);
    load->create.idempotency_key = key;
    Paddock__V1__DeleteSandboxRequest removal = PADDOCK__V1__DELETE_SANDBOX_REQUEST__INIT;
    removal.sandbox_id = caller->call->sandbox_id;
    bool deletes = load->kind == LOAD_DELETE;
    const pd_method *method = deletes ? &pd_method_delete_sandbox : &pd_method_create_sandbox;
    pd_stream *stream = pd_rpc_open(load->plane->scheduler, method,
                                    &(pd_rpc_options){.headers = load->plane->operator});
    caller->open = pd_unary_start(stream, deletes ? &removal.base : &load->create.base,
                                  method->response, 0, answered, caller);
    load->create.idempotency_key = NULL;
}

static bool is_over(void *user)
{
    const struct load *load = user;
    return load->unanswered == 0 || load->failure.code != PD_OK;
}

int load_scheduler(plane *p, load_kind kind, load_call *calls, size_t count, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct load load = {p, kind, .next = calls, .end = calls + count, .unanswered = count};
    sandbox_spec spec = {.labels = {1, &(cli_pair){SIMULATED, "true"}},
                         .timeout = {true, SANDBOX_TIMEOUT_MS},
                         .lifecycle = disposable,
                         .shape.memory = {kind == LOAD_REFUSAL, SIMULATED_MEMORY_MIB}};
    if (describe_create(&spec, &arena, &load.create, err) < 0)
        return -1;
    for (size_t i = 0; i < LOAD_CLIENTS; i++) {
        load.callers[i].load = &load;
        call_next(&load.callers[i]);
    }
    int result = plane_await(p, is_over, &load, "the scheduler's answers", err);
    for (size_t i = 0; i < LOAD_CLIENTS; i++)
        pd_unary_cancel(load.callers[i].open);
    return load.failure.code != PD_OK ? pd_fail_with(err, &load.failure) : result;
}
