#include "cli/exec/lease.h"

#include "cli/frame/interrupt.h"
#include "common/message/time.h"

enum { LEASE_MINUTES = 5, LEASE_MS = LEASE_MINUTES * 60000, RENEWAL_MS = 30000 };

static void renew(void *user)
{
    lease *l = user;
    pd_autoarena pd_arena arena = {0};
    /* Connecting never moves a deadline earlier, so a longer one that somebody has set stands. */
    Paddock__V1__ConnectSandboxRequest request = PADDOCK__V1__CONNECT_SANDBOX_REQUEST__INIT;
    request.sandbox_id = (char *)l->id;
    request.min_timeout = pd_duration_new(&arena, LEASE_MS);
    background_call(&l->calls, &pd_method_connect_sandbox, &request.base, NULL, NULL);
    pd_timer_start(l->renewal, RENEWAL_MS);
}

int lease_take(lease *l, client *api, const sandbox_spec *spec, pd_error *err)
{
    sandbox_spec expiring = *spec;
    expiring.timeout = (cli_number){true, LEASE_MS};
    expiring.lifecycle = disposable;
    Paddock__V1__CreateSandboxResponse *created = NULL;
    cli_catch_interrupts();
    if (create_sandbox(api, &expiring, &l->arena, &created, err) < 0)
        return -1;

    l->id = created->sandbox->id;
    background_init(&l->calls, api);
    l->renewal = pd_timer_new(api->loop, renew, l);
    pd_timer_start(l->renewal, RENEWAL_MS);
    return 0;
}

void lease_end(lease *l)
{
    if (l->id) {
        pd_timer_free(l->renewal);
        background_done(&l->calls);
        pd_error err;
        if (delete_sandbox(l->calls.api, l->id, false, &err) < 0 && err.code != PD_NOT_FOUND)
            cli_progress(
                "paddock: cannot delete the sandbox %s, which expires within %d minutes: %s", l->id,
                LEASE_MINUTES, err.message);
    }
    pd_arena_done(&l->arena);
    *l = (lease){0};
}
