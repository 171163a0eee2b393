#include <dlfcn.h>
#include <grpc/support/log.h>
#include <grpc/support/time.h>
#include <openssl/crypto.h>
#include <stdlib.h>

#include "common/base/log.h"
#include "common/base/sanitizer.h"
#include "common/rpc/core.h"

/* Debian's gRPC is not built for ThreadSanitizer, which so sees none of its locks. It is told to
 * pass over what such libraries do, and that a tag comes back only after it was lent. */
#if PD_TSAN
#include <sanitizer/tsan_interface.h>

const char *__tsan_default_options(void);
const char *__tsan_default_options(void)
{
    return "ignore_noninstrumented_modules=1";
}
#endif

void *pd_rpc_lend(pd_rpc_tag *tag)
{
#if PD_TSAN
    __tsan_release(tag);
#endif
    return tag;
}

static pd_rpc_tag *take_back(void *tag)
{
#if PD_TSAN
    __tsan_acquire(tag);
#endif
    return tag;
}

/* Whatever matters of gRPC's own complaints also reaches the caller as an error. */
static void forward_log(gpr_log_func_args *record)
{
    pd_log_debug("gRPC: %s", record->message);
}

/* Debian 12 builds gRPC's locks with Abseil's search for deadlocks, which slows each of them, and
 * more so with many channels. Its switch has only a C++ name, which other builds lack. */
static void stop_deadlock_search(void)
{
    enum { IGNORE };
    void (*set_mode)(int mode) = dlsym(
        RTLD_DEFAULT, "_ZN4absl7debian329SetMutexDeadlockDetectionModeENS0_15OnDeadlockCycleE");
    if (set_mode)
        set_mode(IGNORE);
}

static void *poll_queue(void *user)
{
    pd_rpc *rpc = user;
    for (;;) {
        grpc_event event =
            grpc_completion_queue_next(rpc->queue, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
        if (event.type != GRPC_OP_COMPLETE)
            return NULL;
        pd_rpc_tag *tag = take_back(event.tag);
        tag->succeeded = event.success;
        pd_loop_post(rpc->loop, tag->done, tag->user);
    }
}

pd_rpc *pd_rpc_new(pd_loop *loop)
{
    /* Some of gRPC's threads are never joined, so OpenSSL must not be taken down under them. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    gpr_set_log_function(forward_log);
    stop_deadlock_search();
    grpc_init();
    pd_rpc *rpc = pd_new(pd_rpc);
    rpc->loop = loop;
    rpc->queue = grpc_completion_queue_create_for_next(NULL);
    pd_list_init(&rpc->bridges);
    pd_list_init(&rpc->servers);
    pd_assert(pthread_create(&rpc->poller, NULL, poll_queue, rpc) == 0);
    return rpc;
}

void pd_rpc_set_health(pd_rpc *rpc, bool (*is_serving)(void *user), void *user)
{
    rpc->is_serving = is_serving;
    rpc->health = user;
}

static void set_flag(void *user)
{
    *(bool *)user = true;
}

void pd_rpc_settle(pd_rpc *rpc)
{
    bool reached = false;
    pd_task marker;
    pd_task_init(&marker, rpc->loop, set_flag, &reached);
    pd_task_schedule(&marker);
    while (!reached)
        pd_loop_turn(rpc->loop);
}

void pd_rpc_free(pd_rpc *rpc)
{
    if (!rpc)
        return;
    pd_rpc_bridges_drain(rpc, NULL);
    grpc_completion_queue_shutdown(rpc->queue);
    pthread_join(rpc->poller, NULL);
    grpc_completion_queue_destroy(rpc->queue);
    free(rpc);
    grpc_shutdown_blocking();
}
