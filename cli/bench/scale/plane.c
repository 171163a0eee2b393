#include "cli/bench/scale/plane.h"

#include <stdlib.h>

#include "cli/bench/spare.h"
#include "cli/fleet/nats.h"
#include "cli/fleet/ports.h"
#include "cli/fleet/secrets.h"
#include "cli/frame/interrupt.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/bus/journal.h"
#include "common/token/api_key.h"
#include "paddock/internal/v1/directory.methods.h"

enum { PULSE_MS = 5, PATIENCE_MS = 300000 };

/* So that no turn of the loop keeps plane_await from looking. */
static void pulse(void *user)
{
    pd_timer_start(((plane *)user)->pulse, PULSE_MS);
}

static pd_tls_files files_of(const member *m)
{
    return (pd_tls_files){member_file(m, TLS_CA_FILE), member_file(m, TLS_CERT_FILE),
                          member_file(m, TLS_KEY_FILE)};
}

int plane_certify(const member *m, pd_tls_files *tls, pd_error *err)
{
    *tls = files_of(m);
    return secrets_certify(m, err);
}

static int start_members(fleet *f, pd_error *err)
{
    static const member_kind *const kinds[] = {&postgres_kind, &nats_kind, &scheduler_kind};
    f->settings.ports[PORT_GATEWAY] = 0;
    if (fleet_make_folders(f, err) < 0 || pick_ports(&f->settings, true, err) < 0 ||
        fleet_save(f, err) < 0 || secrets_ensure(f, true, err) < 0)
        return -1;
    for (size_t i = 0; i < PD_COUNT(kinds); i++) {
        member m = member_of(f, kinds[i], 0);
        if (member_start(&m, err) < 0)
            return -1;
    }
    return 0;
}

static int log_in(plane *p, pd_error *err)
{
    pd_arena *arena = p->fleet.arena;
    const char *key = secrets_read(&p->fleet, SECRET_OPERATOR_KEY, err);
    if (!key)
        return -1;
    uint8_t hash[PD_API_KEY_HASH_SIZE];
    pd_api_key_hash(key, hash);
    Paddock__Internal__V1__ResolveKeyRequest request =
        PADDOCK__INTERNAL__V1__RESOLVE_KEY_REQUEST__INIT;
    request.key_hash = (ProtobufCBinaryData){sizeof hash, hash};
    Paddock__Internal__V1__ResolveKeyResponse *found;
    if (pd_rpc_call(p->scheduler, &pd_method_resolve_key, &(pd_rpc_options){.wait_for_ready = true},
                    &request.base, arena, &found, err) < 0)
        return -1;
    p->operator[0] =(pd_header){PD_HEADER_TENANT, found->tenant_id};
    p->operator[1] =(pd_header){PD_HEADER_KEY_ID, found->key_id};
    p->operator[2] =(pd_header){PD_HEADER_ROLE, pd_arena_format(arena, "%d", found->role)};
    return 0;
}

static int connect_to_members(plane *p, pd_error *err)
{
    const fleet *f = &p->fleet;
    member scheduler = member_of(f, &scheduler_kind, 0), gateway = member_of(f, &gateway_kind, 0);
    pd_tls_files as_scheduler = files_of(&scheduler), as_gateway;
    if (plane_certify(&gateway, &as_gateway, err) < 0 ||
        !(p->bus = pd_bus_connect(nats_url(f), &as_scheduler, err)))
        return -1;
    p->scheduler =
        pd_rpc_connect(p->rpc, pd_arena_format(f->arena, FLEET_ADDRESS ":%d", scheduler.port),
                       &as_gateway, "scheduler." PD_IDENTITY_DOMAIN, err);
    return p->scheduler ? log_in(p, err) : -1;
}

int plane_start(plane *p, pd_arena *arena, pd_error *err)
{
    pd_raise_file_limit();
    if (scratch_fleet_open(&p->fleet, arena, err) < 0 || start_members(&p->fleet, err) < 0)
        return -1;
    p->loop = pd_loop_new();
    p->rpc = pd_rpc_new(p->loop);
    p->pulse = pd_timer_new(p->loop, pulse, p);
    pulse(p);
    return connect_to_members(p, err);
}

void plane_stop(plane *p)
{
    pd_rpc_channel_free(p->scheduler);
    pd_bus_free(p->bus);
    pd_timer_free(p->pulse);
    pd_rpc_free(p->rpc);
    if (p->loop)
        pd_loop_free(p->loop);
    scratch_fleet_remove(&p->fleet);
}

int plane_await(plane *p, bool (*is_done)(void *user), void *user, const char *what, pd_error *err)
{
    for (int64_t deadline = pd_monotonic_ms() + PATIENCE_MS; !is_done(user);
         pd_loop_turn(p->loop)) {
        if (cli_check_interrupt(err) < 0)
            return -1;
        if (pd_monotonic_ms() > deadline)
            return pd_fail(err, PD_DEADLINE_EXCEEDED, "gave up waiting for %s", what);
    }
    return 0;
}

struct event_watch {
    pd_bus *bus;
    uint64_t count;
    int64_t next_look_ms;
};

static bool has_events(void *user)
{
    struct event_watch *watch = user;
    if (pd_monotonic_ms() < watch->next_look_ms)
        return false;
    watch->next_look_ms = pd_monotonic_ms() + PULSE_MS;
    pd_journal_range range;
    return pd_journal_get_range(watch->bus, &(pd_journal){"PADDOCK_EVENTS"}, &range, NULL) == 0 &&
           range.last >= watch->count;
}

int plane_await_events(plane *p, uint64_t count, pd_error *err)
{
    return plane_await(p, has_events, &(struct event_watch){p->bus, count}, "the events", err);
}
