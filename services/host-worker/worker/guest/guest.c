#include "services/host-worker/worker/guest/guest.h"

#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/reason.h"
#include "common/channel/channel.h"
#include "common/message/message.h"
#include "common/stream/unary.h"
#include "paddock/internal/v1/guest.methods.h"

/* How long a guest that starts by booting may be silent. */
#define BOOT_SILENCE_MS 300000
#define CONNECT_RETRY_MS 20
#define LOGGED_CONSOLE_BYTES 1800
#define OOPS_LEAD_BYTES 400

static const pd_error interrupted = {PD_UNAVAILABLE, .message = "the host's worker is stopping"};
const pd_error guest_moved = {PD_UNAVAILABLE, PD_REASON_SANDBOX_MOVED,
                              "the sandbox has moved to another host; try again"};

struct guest {
    guest_group *group;
    vm *machine;
    egress_sockets *egress; /* until the gateway gets them */
    int64_t silence_ms;
    pd_channel *channel; /* NULL once it has failed */
    volume_relay *volumes;
    pd_watch *exit_watch;
    pd_error failure;
    atomic_bool failed;
    atomic_bool moving;
};

struct call {
    pd_list link;
    guest *guest;
    const pd_method *method;
    const ProtobufCMessage *request;
    int64_t timeout_ms;
    pd_arena *arena; /* for `response`, if that is wanted */
    void *response;
    pd_unary *unary;
    pd_error status;
    sem_t done;
};

static void disconnect(guest *self, const pd_error *status)
{
    volume_relay_free(pd_take(self->volumes));
    pd_channel_free(pd_take(self->channel), status);
    pd_watch_free(pd_take(self->exit_watch));
}

static void fail_guest(void *user, const pd_error *cause)
{
    guest *self = user;
    pd_error_set(&self->failure, PD_UNAVAILABLE, "", "%s", cause->message);
    self->failed = true;
    disconnect(self, &self->failure);
    self->group->on_fail(self->group->user);
}

/* The agent is the guest's init and never hangs up, so a lost stream too means the VM's end. */
static void vm_ended(void *user)
{
    fail_guest(user, &(pd_error){.message = "its VM has ended"});
}

static void stream_lost(void *user, const pd_error *cause)
{
    pd_log_debug("VM %s: %s", vm_id(((guest *)user)->machine), cause->message);
    vm_ended(user);
}

static bool is_excused(void *user)
{
    const guest_group *group = ((guest *)user)->group;
    return group->is_starving && group->is_starving(group->user);
}

struct attachment {
    guest *guest;
    int fd;
    pd_error status;
};

static void create_channel(void *user)
{
    struct attachment *job = user;
    guest *self = job->guest;
    pd_loop *loop = self->group->loop;
    self->channel = pd_channel_new_host(loop, &(pd_channel_options){.lost = stream_lost,
                                                                    .failed = fail_guest,
                                                                    .silence_ms = self->silence_ms,
                                                                    .excused = is_excused,
                                                                    .user = self});
    self->exit_watch = pd_watch_new(loop, vm_exit_fd(self->machine), vm_ended, self, &job->status);
    if (self->exit_watch)
        pd_watch_want(self->exit_watch, true, false);
}

static void attach(void *user)
{
    struct attachment *job = user;
    guest *self = job->guest;
    pd_autoclose int fd = job->fd;
    if (!self->channel)
        job->status = self->failure;
    else if (fd < 0 || pd_channel_attach(self->channel, pd_take_fd(&fd), &job->status) < 0)
        fail_guest(self, &job->status);
}

static int connect_agent(guest *self, int *fd, pd_error *err)
{
    int64_t deadline = pd_monotonic_ms() + self->silence_ms;
    struct pollfd ended = {.fd = vm_exit_fd(self->machine), .events = POLLIN};
    pd_error cause;
    while (vm_connect(self->machine, fd, &cause) < 0) {
        if (self->group->interrupted)
            return pd_fail_with(err, &interrupted);
        if (cause.code != PD_UNAVAILABLE || pd_monotonic_ms() >= deadline ||
            poll(&ended, 1, CONNECT_RETRY_MS) > 0) {
            guest_explain(self, &cause);
            return pd_fail_with(err, &cause);
        }
    }
    return 0;
}

int guest_connect(guest *self, pd_error *err)
{
    struct attachment job = {self, -1};
    /* A worker that is stopping leaves the VM for the next one. */
    if (connect_agent(self, &job.fd, &job.status) == 0 || !self->group->interrupted)
        pd_loop_call(self->group->loop, attach, &job);
    return job.status.code == PD_OK ? 0 : pd_fail_with(err, &job.status);
}

static void drop_stream(void *user)
{
    guest *self = user;
    if (self->channel)
        pd_channel_detach(self->channel);
}

void guest_disconnect(guest *self)
{
    pd_loop_call(self->group->loop, drop_stream, self);
}

guest *guest_open(guest_group *group, vm *machine, guest_phase phase, pd_error *err)
{
    if (!machine)
        return NULL;
    pd_auto(guest) guest *self = pd_new(guest);
    self->group = group;
    self->machine = machine;
    self->silence_ms = PD_MAX(group->silence_ms, phase == GUEST_BOOTING ? BOOT_SILENCE_MS : 0);
    struct attachment job = {self};
    pd_loop_call(group->loop, create_channel, &job);
    if (job.status.code != PD_OK)
        (void)pd_fail_with(err, &job.status);
    else if (phase == GUEST_STOPPED || guest_connect(self, err) == 0)
        return pd_take(self);
    return NULL;
}

void guest_set_moving(guest *self, bool moving)
{
    self->moving = moving;
}

static void detach(void *user)
{
    guest *self = user;
    disconnect(self, self->moving ? &guest_moved : NULL);
}

static vm *take_machine(guest *self)
{
    if (!self)
        return NULL;
    pd_loop_call(self->group->loop, detach, self);
    vm *machine = self->machine;
    egress_sockets_close(self->egress);
    free(self);
    return machine;
}

void guest_destroy(guest *self)
{
    pd_error err;
    if (vm_destroy(take_machine(self), &err) < 0)
        pd_log_error("cannot remove a VM: %s", err.message);
}

void guest_release(guest *self)
{
    vm_release(take_machine(self));
}

vm *guest_vm(const guest *self)
{
    return self->machine;
}

guest_group *guest_group_of(const guest *self)
{
    return self->group;
}

void guest_open_egress(guest *self, const runtime *rt)
{
    pd_error err;
    if (!self->egress && !(self->egress = egress_sockets_open(rt, vm_id(self->machine), &err)))
        pd_log_warn("VM %s has no egress yet: %s", vm_id(self->machine), err.message);
}

egress_sockets *guest_take_egress(guest *self)
{
    return pd_take(self->egress);
}

const pd_error *guest_failure(const guest *self)
{
    return self->failed ? &self->failure : NULL;
}

void guest_explain(guest *self, pd_error *cause)
{
    pd_autobuffer pd_buffer console = {0};
    vm_console_tail(self->machine, &console);
    for (size_t i = 0; i < console.length; i++)
        if (console.data[i] != '\n' && (console.data[i] < ' ' || console.data[i] > '~'))
            console.data[i] = ' ';
    const char *text = pd_buffer_text(&console);
    pd_log_warn("VM %s: %s; its console ends: %s", vm_id(self->machine), cause->message,
                text + console.length - PD_MIN(console.length, LOGGED_CONSOLE_BYTES));

    /* A kernel's report is longer than that, and names the fault at its start. */
    const char *oops = strstr(text, "Oops");
    if (oops)
        pd_log_warn("VM %s: its kernel reported: %.*s", vm_id(self->machine), LOGGED_CONSOLE_BYTES,
                    oops - PD_MIN(oops - text, OOPS_LEAD_BYTES));

    const char *panic = strstr(text, "Kernel panic");
    if (panic)
        pd_error_set(cause, cause->code, cause->reason, "%s (%.*s)", cause->message,
                     (int)PD_MIN(strcspn(panic, "\n"), 120), panic);
}

pd_stream *guest_stream(guest *self, const pd_method *method)
{
    return self->channel ? pd_channel_call(self->channel, method)
                         : pd_stream_failed(self->group->loop, &self->failure);
}

void guest_relay_volumes(guest *self, const volume_plan *plan)
{
    volume_relay_free(pd_take(self->volumes));
    if (self->channel && plan)
        self->volumes = volume_relay_new(guest_stream_aside(self, &pd_method_relay_volumes), plan,
                                         &self->group->volume_peers);
}

volume_relay *guest_volumes(const guest *self)
{
    return self->volumes;
}

pd_stream *guest_stream_aside(guest *self, const pd_method *method)
{
    return self->channel ? pd_channel_call_aside(self->channel, method)
                         : pd_stream_failed(self->group->loop, &self->failure);
}

static void finish_call(void *user, const void *response, const pd_error *err)
{
    struct call *call = user;
    if (err)
        call->status = *err;
    else if (call->arena)
        call->response = pd_message_copy(call->arena, response);
    pd_list_remove(&call->link);
    sem_post(&call->done);
}

static void begin_call(void *user)
{
    struct call *call = user;
    guest_group *group = call->guest->group;
    pd_list_append(&group->waiting_calls, &call->link);
    if (group->interrupted)
        finish_call(call, NULL, &interrupted);
    else
        call->unary = pd_unary_start(guest_stream(call->guest, call->method), call->request,
                                     call->method->response, call->timeout_ms, finish_call, call);
}

int guest_call(guest *self, const pd_method *method, const ProtobufCMessage *request,
               int64_t timeout_ms, pd_error *err)
{
    return guest_ask(self, method, request, timeout_ms, NULL, NULL, err);
}

int guest_ask(guest *self, const pd_method *method, const ProtobufCMessage *request,
              int64_t timeout_ms, pd_arena *arena, void *response, pd_error *err)
{
    struct call call = {.guest = self,
                        .method = method,
                        .request = request,
                        .timeout_ms = timeout_ms,
                        .arena = arena};
    sem_init(&call.done, 0, 0);
    pd_loop_post(self->group->loop, begin_call, &call);
    while (sem_wait(&call.done) < 0)
        continue;
    sem_destroy(&call.done);
    if (response)
        memcpy(response, &call.response, sizeof call.response);
    if (call.status.code == PD_OK)
        return 0;
    if (self->group->interrupted)
        return pd_fail_with(err, &interrupted);
    /* The guest may have written the status, so neither its code nor its reason is passed on. */
    guest_explain(self, &call.status);
    return pd_fail(err, PD_INTERNAL, "the guest failed at %s: %s", method->name,
                   call.status.message);
}

void guest_group_init(guest_group *group)
{
    pd_list_init(&group->waiting_calls);
    group->interrupted = false;
}

void guest_group_interrupt(guest_group *group)
{
    group->interrupted = true;
    PD_LIST_EACH (node, &group->waiting_calls) {
        struct call *call = PD_CONTAINER(node, struct call, link);
        pd_unary_cancel(call->unary);
        finish_call(call, NULL, &interrupted);
    }
}
