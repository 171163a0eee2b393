#include "services/host-worker/helper/server.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/log.h"
#include "services/host-worker/helper/jails.h"
#include "services/host-worker/helper/pager_keeper.h"
#include "services/host-worker/launch/layout.h"

/* More wait in the listener's queue. */
enum { MAX_CALLERS = 256 };

typedef struct source {
    int fd;
    pd_watch *watch;
} source;

typedef struct server {
    pd_loop *loop;
    const host *owner;
    jails *vms;
    source listener, signals;
    pd_list callers;
    size_t caller_count;
} server;

typedef struct caller {
    pd_list link;
    server *served_by;
    source socket;
} caller;

static int source_watch(source *input, pd_loop *loop, pd_callback *ready, void *user, pd_error *err)
{
    if (!(input->watch = pd_watch_new(loop, input->fd, ready, user, err)))
        return -1;
    pd_watch_want(input->watch, true, false);
    return 0;
}

static void source_done(source *input)
{
    if (input->watch)
        pd_watch_free(input->watch);
    pd_close(&input->fd);
}

static void dismiss(caller *peer)
{
    peer->served_by->caller_count--;
    pd_watch_want(peer->served_by->listener.watch, true, false);
    pd_list_remove(&peer->link);
    source_done(&peer->socket);
    free(peer);
}

static int check_peer(const server *self, int socket, pd_error *err)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
        peer.uid != self->owner->worker.uid)
        return pd_fail(err, PD_PERMISSION_DENIED, "the host helper serves only the user '%s'",
                       self->owner->settings->worker_user);
    return 0;
}

static void answer(void *user)
{
    caller *peer = user;
    helper_request request;
    ssize_t length = recv(peer->socket.fd, &request, sizeof request, MSG_TRUNC);
    if (length < 0 && errno == EAGAIN)
        return;
    if (length > 0) {
        helper_reply reply = {0};
        pd_autoclose int fd = -1;
        if (check_peer(peer->served_by, peer->socket.fd, &reply.status) == 0 &&
            helper_request_check(&request, (size_t)length, &reply.status) == 0)
            jails_answer(peer->served_by->vms, &request, &reply, &fd, &reply.status);
        send_with_fd(peer->socket.fd, &reply, sizeof reply, fd);
    }
    dismiss(peer);
}

static void admit(void *user)
{
    server *self = user;
    int fd = accept4(self->listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return;
    caller *peer = pd_new(caller);
    *peer = (caller){.served_by = self, .socket = {fd}};
    pd_list_append(&self->callers, &peer->link);
    if (++self->caller_count == MAX_CALLERS)
        pd_watch_want(self->listener.watch, false, false);
    if (source_watch(&peer->socket, self->loop, answer, peer, NULL) < 0)
        dismiss(peer);
}

static void stop(void *user)
{
    pd_loop_stop(((server *)user)->loop);
}

static int watch_signals(server *self, pd_error *err)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    if ((self->signals.fd = signalfd(-1, &ending, SFD_CLOEXEC)) < 0)
        return pd_fail_errno(err, errno, "cannot watch for signals");
    return source_watch(&self->signals, self->loop, stop, self, err);
}

static void server_done(server *self)
{
    PD_LIST_EACH (node, &self->callers)
        dismiss(PD_CONTAINER(node, caller, link));
    source_done(&self->listener);
    source_done(&self->signals);
}

int serve(const helper_settings *settings, pd_error *err)
{
    pd_auto(host) host *owner = host_open(settings, err);
    if (!owner)
        return -1;
    bool remounted;
    pd_auto(pd_loop) pd_loop *loop = pd_loop_new();
    pd_auto(pager_keeper) pager_keeper *keeper = pager_keeper_new(loop, owner, &remounted, err);
    if (!keeper)
        return -1;
    pd_auto(jails) jails *vms = jails_new(loop, owner, remounted);

    pd_cleanup(server_done) server self = {loop, owner, vms, .listener = {-1}, .signals = {-1}};
    pd_list_init(&self.callers);
    if (watch_signals(&self, err) < 0 ||
        host_listen(owner, owner->dir_fd, HOST_HELPER_SOCKET, SOCK_SEQPACKET, &self.listener.fd,
                    err) < 0 ||
        source_watch(&self.listener, loop, admit, &self, err) < 0)
        return -1;
    const pd_vmm_choice *vmm = &owner->launch.vmm;
    pd_log_info("the runtime is %s %u.%u.%u: %s", pd_vmm_kind_name(vmm->kind),
                vmm->program.version.major, vmm->program.version.minor, vmm->program.version.patch,
                vmm->reason);
    pd_loop_run(loop);
    return 0;
}
