#include "services/egress-gateway/supervisor/door.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "common/base/log.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/local/link.h"
#include "common/message/message.h"
#include "paddock/internal/v1/proxy.pb-c.h"
#include "services/egress-gateway/supervisor/sync.h"

enum { ACCEPT_PAUSE_MS = 1000 };

typedef Paddock__Internal__V1__WorkerToGateway__Attach attach_message;

struct door {
    supervisor *owner;
    int listener;
    pd_watch *watch;
    pd_timer *pause;
    uid_t worker_uid;
    char *address;
    pd_link *worker; /* the last to connect */
};

static void attach(supervisor *owner, const attach_message *message, int *fds, size_t fd_count)
{
    if (!pd_text_is_name(message->sandbox_id, PD_ID_SIZE) || fd_count != PD_LINK_MAX_FDS) {
        pd_log_error("the worker attached a sandbox without its id or its three sockets");
        return;
    }
    attachment *before = pd_map_get(&owner->attachments, message->sandbox_id);
    if (before && before->generation > message->generation)
        return;
    if (before)
        attachment_end(owner, before);
    pd_fds sockets = {.count = fd_count};
    for (size_t i = 0; i < fd_count; i++)
        sockets.items[i] = pd_take_fd(&fds[i]);
    syncer_add(owner->syncer,
               attachment_new(owner, message->sandbox_id, message->generation, sockets));
}

static void detach(supervisor *owner, const Paddock__Internal__V1__WorkerToGateway__Detach *message)
{
    attachment *sandbox = pd_map_get(&owner->attachments, message->sandbox_id);
    if (sandbox && sandbox->generation <= message->generation)
        attachment_end(owner, sandbox);
}

static void received(void *user, ProtobufCMessage *received_message, int *fds, size_t fd_count)
{
    door *self = user;
    const Paddock__Internal__V1__WorkerToGateway *message = (void *)received_message;
    if (message->kind_case == PADDOCK__INTERNAL__V1__WORKER_TO_GATEWAY__KIND_ATTACH)
        attach(self->owner, message->attach, fds, fd_count);
    else if (message->kind_case == PADDOCK__INTERNAL__V1__WORKER_TO_GATEWAY__KIND_DETACH)
        detach(self->owner, message->detach);
}

static void closed(void *user, const pd_error *cause)
{
    door *self = user;
    pd_log_info("the worker has left: %s", cause->message);
    pd_link_free(pd_take(self->worker));
}

static void greet(const door *self)
{
    pd_autoarena pd_arena arena = {0};
    const pd_map *attachments = &self->owner->attachments;
    Paddock__Internal__V1__GatewayToWorker greeting =
        PADDOCK__INTERNAL__V1__GATEWAY_TO_WORKER__INIT;
    greeting.address = self->address;
    greeting.attached = pd_arena_array(&arena, attachments->count, sizeof(void *));
    pd_autofree attachment **all = (attachment **)pd_map_values(attachments);
    for (attachment **each = all; *each; each++) {
        attach_message *item =
            pd_message_new(&arena, &paddock__internal__v1__worker_to_gateway__attach__descriptor);
        item->sandbox_id = (*each)->id;
        item->generation = (*each)->generation;
        greeting.attached[greeting.n_attached++] = item;
    }
    pd_link_send(self->worker, &greeting.base, NULL, 0);
}

static bool is_worker(const door *self, int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == self->worker_uid;
}

static void resume(void *user)
{
    pd_watch_want(((door *)user)->watch, true, false);
}

static void admit(void *user)
{
    static const pd_link_handlers handlers = {&paddock__internal__v1__worker_to_gateway__descriptor,
                                              received, closed};
    door *self = user;
    pd_autoclose int socket = accept4(self->listener, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0 && errno != EAGAIN) {
        pd_log_warn("cannot accept the worker: %s", strerrordesc_np(errno));
        pd_watch_want(self->watch, false, false);
        pd_timer_start(self->pause, ACCEPT_PAUSE_MS);
    }
    if (socket < 0 || !is_worker(self, socket))
        return;
    pd_error err;
    pd_link_free(self->worker);
    self->worker = pd_link_new(self->owner->loop, pd_take_fd(&socket), &handlers, self, &err);
    if (self->worker)
        greet(self);
    else
        pd_log_warn("cannot accept the worker: %s", err.message);
}

door *door_new(supervisor *owner, int listener, uid_t worker_uid, const char *address,
               pd_error *err)
{
    pd_autofree door *self = pd_new(door);
    pd_watch *watch = pd_watch_new(owner->loop, listener, admit, self, err);
    if (!watch)
        return NULL;
    *self = (door){.owner = owner,
                   .listener = listener,
                   .watch = watch,
                   .pause = pd_timer_new(owner->loop, resume, self),
                   .worker_uid = worker_uid,
                   .address = pd_strdup(address)};
    resume(self);
    return pd_take(self);
}

void door_free(door *self)
{
    if (!self)
        return;
    pd_link_free(self->worker);
    pd_watch_free(self->watch);
    pd_timer_free(self->pause);
    free(self->address);
    free(self);
}
