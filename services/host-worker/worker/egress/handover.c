#include "services/host-worker/worker/egress/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/local/link.h"
#include "common/loop/pool.h"
#include "paddock/internal/v1/proxy.pb-c.h"
#include "services/host-worker/launch/layout.h"
#include "services/host-worker/launch/protocol.h"
#include "services/host-worker/worker/records.h"

#define RECORD_ID "egress-gateway"
#define RECONNECT_MS 100
#define FIRST_RETRY_MS 20
#define MAX_RETRY_MS 1000

typedef Paddock__Internal__V1__GatewayToWorker greeting;
typedef Paddock__Internal__V1__WorkerToGateway order;

struct handover {
    pd_loop *loop;
    handover_options options;
    int host_fd, records_fd;
    char *address;
    pd_map members; /* by sandbox */
    pd_link *link;
    bool greeted;
    pd_timer *reconnect; /* these two are NULL unless it has started and not stopped */
    pd_pool *opener;
};

typedef enum member_state { MISSING, REOPENING, ATTACHED } member_state;

/* While it is REOPENING the opener uses it, so it is freed only afterwards. */
typedef struct member {
    handover *owner;
    char *sandbox_id;
    uint32_t generation;
    char vm_id[PD_ID_SIZE];
    member_state state;
    egress_sockets *sockets; /* on their way */
    pd_error failure;        /* why there are none */
    pd_timer *retry;
    int64_t retry_ms;
} member;

static member *member_new(handover *owner, const char *sandbox_id, uint32_t generation)
{
    member *self = pd_new(member);
    *self = (member){owner, pd_strdup(sandbox_id), generation};
    return self;
}

static void member_free(void *user)
{
    member *self = user;
    egress_sockets_close(self->sockets);
    pd_timer_free(self->retry);
    free(self->sandbox_id);
    free(self);
}

static void send_detach(handover *self, const char *sandbox_id, uint32_t generation)
{
    Paddock__Internal__V1__WorkerToGateway__Detach detach =
        PADDOCK__INTERNAL__V1__WORKER_TO_GATEWAY__DETACH__INIT;
    detach.sandbox_id = (char *)sandbox_id;
    detach.generation = generation;
    order message = PADDOCK__INTERNAL__V1__WORKER_TO_GATEWAY__INIT;
    message.kind_case = PADDOCK__INTERNAL__V1__WORKER_TO_GATEWAY__KIND_DETACH;
    message.detach = &detach;
    pd_link_send(self->link, &message.base, NULL, 0);
}

static void send_attach(member *self, const egress_sockets *sockets)
{
    Paddock__Internal__V1__WorkerToGateway__Attach attach =
        PADDOCK__INTERNAL__V1__WORKER_TO_GATEWAY__ATTACH__INIT;
    attach.sandbox_id = self->sandbox_id;
    attach.generation = self->generation;
    order message = PADDOCK__INTERNAL__V1__WORKER_TO_GATEWAY__INIT;
    message.kind_case = PADDOCK__INTERNAL__V1__WORKER_TO_GATEWAY__KIND_ATTACH;
    message.attach = &attach;
    pd_link_send(self->owner->link, &message.base, sockets->fds, EGRESS_SOCKET_COUNT);
    self->state = ATTACHED;
    self->retry_ms = 0;
}

static void reopen(void *user)
{
    member *self = user;
    const handover_options *options = &self->owner->options;
    self->sockets = options->reopen(options->user, self->vm_id, &self->failure);
}

static void supply(void *user);

/* A proxy that is ending holds on to the last sockets for a moment. */
static void retry_later(member *self)
{
    if (self->retry_ms < MAX_RETRY_MS && 2 * self->retry_ms >= MAX_RETRY_MS)
        pd_log_warn("the sandbox %s has no egress yet: %s", self->sandbox_id,
                    self->failure.message);
    self->retry_ms = PD_MIN(PD_MAX(2 * self->retry_ms, FIRST_RETRY_MS), MAX_RETRY_MS);
    if (!self->retry)
        self->retry = pd_timer_new(self->owner->loop, supply, self);
    pd_timer_start(self->retry, self->retry_ms);
}

static void reopened(void *user)
{
    member *self = user;
    self->state = MISSING;
    if (pd_map_get(&self->owner->members, self->sandbox_id) != self)
        member_free(self);
    else if (self->sockets)
        supply(self);
    else
        retry_later(self);
}

/* Takes the next step towards the gateway having the member's sockets. */
static void supply(void *user)
{
    member *self = user;
    if (self->state != MISSING)
        return;
    pd_auto(egress_sockets) egress_sockets *sockets = pd_take(self->sockets);
    if (self->owner->greeted && sockets) {
        send_attach(self, sockets);
    } else if (self->owner->greeted) {
        self->state = REOPENING;
        pd_pool_submit(self->owner->opener, reopen, reopened, self);
    }
}

/* For one that has left the map. */
static void dismiss(member *self)
{
    if (self->state == ATTACHED)
        send_detach(self->owner, self->sandbox_id, self->generation);
    if (self->state != REOPENING)
        member_free(self);
}

static void add(void *user)
{
    member *added = user;
    member *replaced = pd_map_put(&added->owner->members, added->sandbox_id, added);
    if (replaced)
        dismiss(replaced);
    supply(added);
}

void handover_add(handover *self, const char *sandbox_id, uint32_t generation, const char *vm_id,
                  egress_sockets *sockets)
{
    member *added = member_new(self, sandbox_id, generation);
    pd_text_copy(added->vm_id, sizeof added->vm_id, vm_id);
    added->sockets = sockets;
    pd_loop_post(self->loop, add, added);
}

static member *find(const handover *self, const char *sandbox_id, uint32_t generation)
{
    member *found = pd_map_get(&self->members, sandbox_id);
    return found && found->generation == generation ? found : NULL;
}

static void remove_like(void *user)
{
    member *pattern = user;
    if (find(pattern->owner, pattern->sandbox_id, pattern->generation))
        dismiss(pd_map_remove(&pattern->owner->members, pattern->sandbox_id));
    member_free(pattern);
}

void handover_remove(handover *self, const char *sandbox_id, uint32_t generation)
{
    pd_loop_post(self->loop, remove_like, member_new(self, sandbox_id, generation));
}

/* A gateway goes on serving while the worker restarts, so the scheduler must always know of it. */
static void remember_address(handover *self, const char *address)
{
    if (pd_text_equal(address, self->address))
        return;
    free(self->address);
    self->address = pd_strdup(address);
    Paddock__Internal__V1__GatewayRecord record = PADDOCK__INTERNAL__V1__GATEWAY_RECORD__INIT;
    record.format = RECORD_FORMAT;
    record.address = self->address;
    pd_error err;
    if (records_put(self->records_fd, RECORD_ID, &record.base, false, &err) < 0)
        pd_log_warn("%s", err.message);
}

static char *recall_address(int records_fd)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__GatewayRecord *record;
    bool found =
        records_get(records_fd, RECORD_ID, &paddock__internal__v1__gateway_record__descriptor,
                    &arena, &record, NULL) == 0;
    return pd_strdup(found ? record->address : "");
}

static void reconcile(void *user, ProtobufCMessage *message, int *fds, size_t fd_count)
{
    (void)fds;
    (void)fd_count;
    handover *self = user;
    const greeting *hello = (const greeting *)message;
    self->greeted = true;
    remember_address(self, hello->address);
    for (size_t i = 0; i < hello->n_attached; i++) {
        member *known = find(self, hello->attached[i]->sandbox_id, hello->attached[i]->generation);
        if (known && known->state == MISSING)
            known->state = ATTACHED;
        else
            send_detach(self, hello->attached[i]->sandbox_id, hello->attached[i]->generation);
    }
    pd_autofree void **all = pd_map_values(&self->members);
    for (void **each = all; *each; each++)
        supply(*each);
    pd_log_info("joined the egress-gateway, which had %zu of %zu sandboxes", hello->n_attached,
                self->members.count);
    self->options.on_change(self->options.user);
}

static void disconnect(handover *self)
{
    if (self->link)
        pd_link_free(pd_take(self->link));
    self->greeted = false;
    pd_autofree member **all = (member **)pd_map_values(&self->members);
    for (member **each = all; *each; each++)
        if ((*each)->state == ATTACHED)
            (*each)->state = MISSING;
}

static void lost(void *user, const pd_error *cause)
{
    handover *self = user;
    bool was_greeted = self->greeted;
    disconnect(self);
    pd_timer_start(self->reconnect, RECONNECT_MS);
    if (!was_greeted)
        return;
    pd_log_warn("lost the egress-gateway: %s", cause->message);
    self->options.on_change(self->options.user);
}

static void try_connecting(void *user)
{
    static const pd_link_handlers handlers = {&paddock__internal__v1__gateway_to_worker__descriptor,
                                              reconcile, lost};
    handover *self = user;
    struct sockaddr_un address = socket_address_at(self->host_fd, HOST_EGRESS_SOCKET);
    pd_autoclose int peer = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (peer >= 0 && connect(peer, (struct sockaddr *)&address, sizeof address) == 0)
        self->link = pd_link_new(self->loop, pd_take_fd(&peer), &handlers, self, NULL);
    if (!self->link)
        pd_timer_start(self->reconnect, RECONNECT_MS);
}

handover *handover_new(pd_loop *loop, const handover_options *options, pd_error *err)
{
    pd_autoclose int host_fd = open(options->host_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (host_fd < 0) {
        pd_error_set_errno(err, errno, "cannot open %s", options->host_dir);
        return NULL;
    }
    int records_fd = records_open(options->host_dir, RECORDS_OF_PEERS, err);
    if (records_fd < 0)
        return NULL;
    handover *self = pd_new(handover);
    *self =
        (handover){loop, *options, pd_take_fd(&host_fd), records_fd, recall_address(records_fd)};
    return self;
}

void handover_start(handover *self)
{
    self->opener = pd_pool_new(self->loop, 1);
    self->reconnect = pd_timer_new(self->loop, try_connecting, self);
    pd_timer_start(self->reconnect, 0);
}

void handover_stop(handover *self)
{
    if (!self)
        return;
    disconnect(self);
    pd_timer_free(pd_take(self->reconnect));
    pd_pool_free(pd_take(self->opener));
}

void handover_free(handover *self)
{
    if (!self)
        return;
    pd_map_done(&self->members, member_free);
    pd_close(&self->host_fd);
    pd_close(&self->records_fd);
    free(self->address);
    free(self);
}

bool handover_is_connected(const handover *self)
{
    return self->greeted;
}

const char *handover_address(const handover *self)
{
    return self->address;
}
