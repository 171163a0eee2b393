#include "services/egress-gateway/supervisor/proxy_process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/local/link.h"
#include "services/egress-gateway/supervisor/log/printout.h"
#include "services/egress-gateway/supervisor/privileged/spawner.h"

/* A proxy whose link broke still has connections under a policy that can no longer change. It gets
 * only the time to finish dying. */
enum { DISMISSAL_GRACE_MS = 3000, BREAK_GRACE_MS = 100 };

struct proxy_process {
    const char *tenant_id;
    const proxy_handlers *handlers;
    void *user;
    pd_link *link;
    printout *output;
    int leash;
    pd_watch *leash_watch;
    pd_timer *grace;
    bool dismissed;
};

bool proxy_process_listens(const proxy_process *self)
{
    return self->link != NULL;
}

void proxy_process_send(proxy_process *self, const to_proxy *message, const int *fds,
                        size_t fd_count)
{
    if (self->link)
        pd_link_send(self->link, &message->base, fds, fd_count);
}

void proxy_process_kill(proxy_process *self)
{
    pd_link_free(pd_take(self->link));
    shutdown(self->leash, SHUT_WR);
}

static void end_grace(void *user)
{
    proxy_process_kill(user);
}

void proxy_process_dismiss(proxy_process *self)
{
    self->dismissed = true;
    pd_link_free(pd_take(self->link));
    pd_timer_start(self->grace, DISMISSAL_GRACE_MS);
}

static void received(void *user, ProtobufCMessage *message, int *fds, size_t fd_count)
{
    (void)fds;
    (void)fd_count;
    proxy_process *self = user;
    self->handlers->received(self->user, (const from_proxy *)message);
}

static void link_closed(void *user, const pd_error *cause)
{
    proxy_process *self = user;
    if (cause->code != PD_UNAVAILABLE)
        pd_log_warn("the link to the proxy of tenant %s broke: %s", self->tenant_id,
                    cause->message);
    pd_link_free(pd_take(self->link));
    pd_timer_start(self->grace, BREAK_GRACE_MS);
}

static void leash_ended(void *user)
{
    proxy_process *self = user;
    int status = 0;
    ssize_t count = recv(self->leash, &status, sizeof status, 0);
    if (count < 0 && errno == EAGAIN)
        return;
    char how[64] = "is not running";
    if (count == sizeof status && WIFSIGNALED(status))
        pd_text_format(how, sizeof how, "was ended by signal %d", WTERMSIG(status));
    else if (count == sizeof status)
        pd_text_format(how, sizeof how, "exited with %d", WEXITSTATUS(status));
    bool orderly = self->dismissed && count == sizeof status && status == 0;
    self->handlers->ended(self->user, orderly ? NULL : how);
}

/* Fills both with one end of each pair of sockets. */
static int make_pairs(pd_fds *ours, pd_fds *theirs, pd_error *err)
{
    while (ours->count < SPAWN_FD_COUNT) {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
            return pd_fail_errno(err, errno, "cannot make a socket");
        ours->items[ours->count++] = ends[0];
        theirs->items[theirs->count++] = ends[1];
    }
    return 0;
}

static int launch(proxy_process *self, pd_loop *loop, int spawner_socket, pd_error *err)
{
    static const pd_link_handlers handlers = {&paddock__internal__v1__proxy_to_gateway__descriptor,
                                              received, link_closed};
    pd_cleanup(pd_fds_close) pd_fds ours = {0};
    pd_cleanup(pd_fds_close) pd_fds theirs = {0};
    if (make_pairs(&ours, &theirs, err) < 0)
        return -1;
    if (pd_send_with_fds(spawner_socket, "", 1, &theirs) < 0)
        return pd_fail_errno(err, errno, "cannot reach the spawner");
    int *fds = ours.items;
    self->leash = pd_take_fd(&fds[SPAWN_LEASH]);
    if (!(self->leash_watch = pd_watch_new(loop, self->leash, leash_ended, self, err)) ||
        !(self->link = pd_link_new(loop, pd_take_fd(&fds[SPAWN_LINK]), &handlers, self, err)) ||
        !(self->output = printout_new(loop, pd_take_fd(&fds[SPAWN_OUTPUT]), self->tenant_id, err)))
        return -1;
    pd_watch_want(self->leash_watch, true, false);
    return 0;
}

proxy_process *proxy_process_start(pd_loop *loop, int spawner_socket, const char *tenant_id,
                                   const proxy_handlers *handlers, void *user, pd_error *err)
{
    proxy_process *self = pd_new(proxy_process);
    *self = (proxy_process){tenant_id, handlers, user, .leash = -1,
                            .grace = pd_timer_new(loop, end_grace, self)};
    if (launch(self, loop, spawner_socket, err) == 0)
        return self;
    proxy_process_free(self);
    return NULL;
}

void proxy_process_free(proxy_process *self)
{
    if (!self)
        return;
    pd_link_free(self->link);
    printout_free(self->output);
    pd_watch_free(self->leash_watch);
    pd_close(&self->leash);
    pd_timer_free(self->grace);
    free(self);
}
