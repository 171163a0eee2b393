#include "tests/unit/supervisor/stage.h"

#include <errno.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/message/message.h"
#include "common/stream/unary.h"
#include "paddock/internal/v1/egress.methods.h"

/* An abstract name, which belongs to the test's own network namespace. */
static const struct sockaddr_un door_address = {AF_UNIX, "\0door"};

bool stage_isolate(void)
{
    if (unshare(CLONE_NEWNET) < 0) {
        print_message("skipped: a network namespace needs root (%s)\n", strerrordesc_np(errno));
        return false;
    }
    pd_autoclose int fd = socket(AF_INET, SOCK_DGRAM, 0);
    pd_assert(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0);
    return true;
}

int stage_setup(void **state)
{
    stage *self = *state = pd_new(stage);
    if (peers_setup((void **)&self->peers) < 0)
        return -1;
    self->arena = &self->peers->arena;
    self->lease_ms = 600000;
    self->settings = (gateway_settings){.connections = 7,
                                        .mib_per_second = 2,
                                        .linger_ms = 600000,
                                        .confirm_timeout_ms = 600000,
                                        .entries_per_second = 100000,
                                        .queue_mib = 16};
    self->log_folder = open(self->peers->folder, O_RDONLY | O_DIRECTORY);
    self->listener = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(bind(self->listener, (const void *)&door_address, sizeof door_address), 0);
    assert_int_equal(listen(self->listener, 4), 0);
    services_start(self);
    proxies_start(self);
    return 0;
}

int stage_teardown(void **state)
{
    pd_autofree stage *self = *state;
    pd_rpc_channel_free(self->to_gateway);
    pd_rpc_server_free(pd_take(self->peers->server));
    if (self->gateway)
        supervisor_free(self->gateway);
    pd_link_free(self->worker);
    pd_close(&self->listener);
    pd_close(&self->log_folder);
    proxies_stop(self);
    stage_release(self);
    for (size_t i = 0; i < PD_COUNT(self->services); i++)
        pd_rpc_server_free(self->services[i]);
    pd_map_done(&self->records, NULL);
    pd_map_done(&self->batch_ids, NULL);
    free(self->entries);
    return peers_teardown((void **)&self->peers);
}

static void greeted(void *user, ProtobufCMessage *message, int *fds, size_t fd_count)
{
    (void)fds;
    (void)fd_count;
    stage *self = user;
    self->greeting = pd_message_copy(self->arena, message);
}

static void turned_away(void *user, const pd_error *cause)
{
    (void)cause;
    ((stage *)user)->worker_refused = true;
}

void stage_connect_worker(stage *self)
{
    static const pd_link_handlers handlers = {&paddock__internal__v1__gateway_to_worker__descriptor,
                                              greeted, turned_away};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (const void *)&door_address, sizeof door_address), 0);
    pd_link_free(self->worker);
    self->greeting = NULL;
    self->worker = pd_link_new(self->peers->loop, fd, &handlers, self, NULL);
}

stage *stage_open(void *state)
{
    stage *self = state;
    peers *around = self->peers;
    const pd_service service = {
        around->loop, around->rpc,
        peers_certify(around, &around->authority, "one.egress-gateway." PD_IDENTITY_DOMAIN)};
    pd_error err;
    if (!(self->gateway =
              supervisor_new(&service, &self->settings, self->spawner[0], self->log_folder, &err)))
        fail_msg("%s", err.message);
    supervisor_serve(self->gateway, around->server);
    peers_listen(around);
    self->to_gateway = peers_connect(around, "scheduler");
    assert_ok(supervisor_open(self->gateway, self->listener, geteuid(), "here:1", &err), &err);
    stage_connect_worker(self);
    await_on(self, self->greeting);
    return self;
}

static void refreshed(void *code, const void *response, const pd_error *err)
{
    (void)response;
    *(int *)code = err ? (int)err->code : PD_OK;
}

void stage_refresh(stage *self, const char *tenant_id, const char *sandbox_id, int *code)
{
    const pd_method *method = &pd_method_refresh_egress;
    Paddock__Internal__V1__RefreshEgressRequest *request =
        pd_message_new(self->arena, method->request);
    request->tenant_id = (char *)tenant_id;
    request->sandbox_id = (char *)sandbox_id;
    *code = -1;
    pd_unary_start(pd_rpc_open(self->to_gateway, method, NULL), &request->base, method->response, 0,
                   refreshed, code);
}

void stage_settle(stage *self)
{
    for (int trip = 0; trip < 3; trip++) {
        int code;
        stage_refresh(self, "nobody", "nothing", &code);
        await_on(self, code >= 0);
        assert_int_equal(code, PD_OK);
    }
}

int worker_attach(stage *self, const char *sandbox_id, uint32_t generation)
{
    Paddock__Internal__V1__WorkerToGateway__Attach attach =
        PADDOCK__INTERNAL__V1__WORKER_TO_GATEWAY__ATTACH__INIT;
    Paddock__Internal__V1__WorkerToGateway message = PADDOCK__INTERNAL__V1__WORKER_TO_GATEWAY__INIT;
    attach.sandbox_id = (char *)sandbox_id;
    attach.generation = generation;
    message.kind_case = PADDOCK__INTERNAL__V1__WORKER_TO_GATEWAY__KIND_ATTACH;
    message.attach = &attach;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pd_link_send(self->worker, &message.base, (int[]){ends[1], ends[1], ends[1]}, 3);
    close(ends[1]);
    return ends[0];
}

void worker_detach(stage *self, const char *sandbox_id, uint32_t generation)
{
    Paddock__Internal__V1__WorkerToGateway__Detach detach =
        PADDOCK__INTERNAL__V1__WORKER_TO_GATEWAY__DETACH__INIT;
    Paddock__Internal__V1__WorkerToGateway message = PADDOCK__INTERNAL__V1__WORKER_TO_GATEWAY__INIT;
    detach.sandbox_id = (char *)sandbox_id;
    detach.generation = generation;
    message.kind_case = PADDOCK__INTERNAL__V1__WORKER_TO_GATEWAY__KIND_DETACH;
    message.detach = &detach;
    pd_link_send(self->worker, &message.base, NULL, 0);
}

bool is_let_go(int probe)
{
    return poll(&(struct pollfd){probe, POLLIN}, 1, 0) == 1;
}

fake_proxy *stage_run(stage *self, const char *sandbox_id, const char *tenant_id, size_t index)
{
    close(worker_attach(self, sandbox_id, stage_record(self, sandbox_id, tenant_id)->generation));
    fake_proxy *proxy = &self->proxies[index];
    pd_autofree char *policy = pd_format("policy %s ", sandbox_id);
    await_on(self, proxy_heard(proxy, policy));
    return proxy;
}
