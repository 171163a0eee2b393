/* A real supervisor in a network namespace of its own, with the test playing everyone around it:
 * the scheduler, the broker and the governor over gRPC, the worker, the spawner and the proxies. */
#pragma once

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/local/link.h"
#include "paddock/internal/v1/egress.pb-c.h"
#include "services/egress-gateway/base/slate.h"
#include "services/egress-gateway/supervisor/proxy_process.h"
#include "services/egress-gateway/supervisor/supervisor.h"
#include "tests/unit/rpc/peers.h"

enum { MAX_PROXIES = 8 };

/* What the scheduler knows of a sandbox. Its policy has one secret, named "v<version>". */
typedef struct record {
    const char *tenant_id;
    uint32_t generation;
    int version;
    size_t padding; /* more bytes for the policy */
} record;

typedef struct fake_proxy {
    struct stage *stage;
    pd_link *link;
    int output;
    int leash;
    pd_watch *leash_watch;
    slate *notes;
    pd_map sockets; /* of pd_fds, by sandbox */
    /* "attach a;", "policy a v1;", "detach a;", "7 failure 5;", "7 secrets <grant>;" and so on */
    pd_buffer heard;
    Paddock__Internal__V1__GatewayToProxy__Configure *configuration;
    int64_t lease_end_ms;
    uint64_t update_id;
    bool silent;      /* confirms no Update */
    bool dies_slowly; /* stays until proxy_end, even when it is killed */
    bool was_killed;
    bool was_dismissed;
} fake_proxy;

typedef struct stage {
    peers *peers;
    pd_arena *arena;
    gateway_settings settings;
    supervisor *gateway;
    pd_rpc_channel *to_gateway;
    pd_rpc_server *services[3];
    pd_list held; /* calls to them that have not been answered */
    bool scheduler_holds, broker_holds, governor_fails;

    pd_map records;
    uint32_t lease_ms;
    size_t answers_per_sync; /* or 0 for all */
    size_t sync_count;
    size_t broker_count;
    const char *hold_grant; /* of the last hold that was opened */
    pd_map batch_ids;       /* each that the governor has been sent */
    size_t report_count;
    Paddock__V1__EgressLogEntry **entries; /* that it took; `sandbox_id` is the grant */
    size_t entry_count;

    int log_folder;
    int listener;
    pd_link *worker;
    Paddock__Internal__V1__GatewayToWorker *greeting;
    bool worker_refused;

    int spawner[2];
    pd_watch *spawner_watch;
    fake_proxy proxies[MAX_PROXIES];
    size_t proxy_count;
} stage;

/* False, after saying why, if the program cannot have a network of its own. */
bool stage_isolate(void);

int stage_setup(void **state);
int stage_teardown(void **state);
#define cmocka_unit_test_on_stage(test)                                                            \
    cmocka_unit_test_setup_teardown(test, stage_setup, stage_teardown)

/* Starts the supervisor with `settings`, and connects the worker. */
stage *stage_open(void *state);
void stage_connect_worker(stage *self);

#define await_on(self, condition)                                                                  \
    for (int64_t give_up_ms = pd_monotonic_ms() + 60000; !(condition); peers_turn((self)->peers))  \
        if (pd_monotonic_ms() > give_up_ms)                                                        \
    fail_msg("waited in vain for %s", #condition)

/* Returns once a call has been to the supervisor and back, behind all that was under way. */
void stage_settle(stage *self);

record *stage_record(stage *self, const char *sandbox_id, const char *tenant_id);
/* Answers the calls that were held, as things were when each came. */
void stage_release(stage *self);

/* Returns a descriptor of which `is_let_go` holds once nobody has the sandbox's sockets. */
int worker_attach(stage *self, const char *sandbox_id, uint32_t generation);
void worker_detach(stage *self, const char *sandbox_id, uint32_t generation);
bool is_let_go(int probe);

/* Records and attaches a sandbox, and waits until the proxy with this index has its policy. */
fake_proxy *stage_run(stage *self, const char *sandbox_id, const char *tenant_id, size_t index);

bool proxy_heard(fake_proxy *proxy, const char *text);
void proxy_confirm(fake_proxy *proxy);
void proxy_end(fake_proxy *proxy, int wait_status);

/* Starts RefreshEgress; `*code` is -1 until it has ended. */
void stage_refresh(stage *self, const char *tenant_id, const char *sandbox_id, int *code);

/* For stage.c. */
void services_start(stage *self);
void proxies_start(stage *self);
void proxies_stop(stage *self);
