#include "services/egress-gateway/supervisor/privileged/spawner.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/confine/child.h"
#include "common/confine/uids.h"
#include "common/local/descriptors.h"

enum { SOCKET_FD = 3, LOCK_FD, FD_COUNT };

struct inmate {
    pid_t pid;
    uid_t uid;
    int pidfd;
    int leash;
    bool killed;
};

struct warden {
    const cell_plan *cell;
    int root_fd;
    pd_uid_range uids;
    char claimant[32]; /* this process's folder in the machine's /proc, which goes when it does */
    struct inmate *inmates;
    size_t count;
};

static int start_inmate(struct warden *self, pd_fds *fds, pd_error *err)
{
    struct inmate new = {0};
    if (pd_uid_claim(&self->uids, self->claimant, &new.uid, err) < 0)
        return -1;
    new.pid = cell_start(self->cell, self->root_fd, new.uid, fds->items[SPAWN_LINK],
                         fds->items[SPAWN_OUTPUT], &new.pidfd, err);
    if (new.pid < 0) {
        pd_uid_release(new.uid, self->claimant);
        return -1;
    }
    new.leash = pd_take_fd(&fds->items[SPAWN_LEASH]);
    self->inmates = pd_resize(self->inmates, self->count + 1, sizeof new);
    self->inmates[self->count++] = new;
    return 0;
}

/* False once the gateway has gone. */
static bool take_request(struct warden *self)
{
    pd_cleanup(pd_fds_close) pd_fds fds = {0};
    ssize_t length = pd_receive_with_fds(SOCKET_FD, &(char){0}, 1, &fds);
    pd_error err;
    if (fds.count == SPAWN_FD_COUNT && start_inmate(self, &fds, &err) < 0 &&
        fcntl(fds.items[SPAWN_OUTPUT], F_SETFL, O_NONBLOCK) == 0)
        dprintf(fds.items[SPAWN_OUTPUT], "%s\n", err.message);
    return length > 0 || (length < 0 && errno == EMSGSIZE);
}

static void bury(struct warden *self, struct inmate *dead)
{
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(dead->pid, &status, 0));
    pd_uid_release(dead->uid, self->claimant);
    send(dead->leash, &status, sizeof status, MSG_DONTWAIT | MSG_NOSIGNAL);
    pd_close(&dead->leash);
    pd_close(&dead->pidfd);
    *dead = self->inmates[--self->count];
}

static bool take_turn(struct warden *self)
{
    size_t count = self->count;
    pd_autofree struct pollfd *events = pd_alloc_array(2 * count + 1, sizeof *events);
    struct pollfd *exits = events, *leashes = events + count, *requests = events + 2 * count;
    for (size_t i = 0; i < count; i++) {
        const struct inmate *each = &self->inmates[i];
        exits[i] = (struct pollfd){each->pidfd, POLLIN};
        leashes[i] = (struct pollfd){each->killed ? -1 : each->leash, POLLIN};
    }
    *requests = (struct pollfd){SOCKET_FD, POLLIN};
    if (TEMP_FAILURE_RETRY(poll(events, 2 * count + 1, -1)) < 0)
        return false;
    /* Backwards, since burying moves the last into the gap. */
    for (size_t i = count; i-- > 0;) {
        if (exits[i].revents)
            bury(self, &self->inmates[i]);
        else if (leashes[i].revents)
            self->inmates[i].killed = kill(self->inmates[i].pid, SIGKILL) == 0;
    }
    return !requests->revents || take_request(self);
}

static int set_up(struct warden *self, pd_error *err)
{
    char pid[16] = "";
    if (readlink("/proc/self", pid, sizeof pid - 1) < 0)
        return pd_fail_errno(err, errno, "cannot read /proc/self");
    pd_text_format(self->claimant, sizeof self->claimant, "/proc/%s", pid);
    pd_uids_sweep();
    return cell_make_root(self->cell, &self->root_fd, err);
}

static _Noreturn void serve(const spawner_plan *plan, int socket)
{
    struct warden self = {.cell = &plan->cell,
                          .uids = {plan->first_uid, plan->uid_count, "proxy.uid_count"}};
    const int fds[FD_COUNT] = {open("/dev/null", O_RDONLY), STDERR_FILENO, STDERR_FILENO, socket,
                               plan->lock_fd};
    pd_error outcome = {0};
    pd_child_detach();
    prctl(PR_SET_NAME, "egress-spawner");
    if (pd_child_arrange_fds(fds, FD_COUNT, &outcome) < 0)
        pd_child_die(&outcome);
    bool ready = set_up(&self, &outcome) == 0;
    send(SOCKET_FD, &outcome, sizeof outcome, MSG_NOSIGNAL);
    while (ready && take_turn(&self))
        continue;

    for (size_t i = 0; i < self.count; i++)
        kill(self.inmates[i].pid, SIGKILL);
    while (self.count)
        bury(&self, self.inmates);
    _exit(0);
}

int spawner_start(const spawner_plan *plan, spawner *started, pd_error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return pd_fail_errno(err, errno, "cannot make a socket");
    *started = (spawner){pd_child_fork(CLONE_NEWPID, NULL, err), ends[0]};
    if (started->pid == 0)
        serve(plan, ends[1]);
    close(ends[1]);
    if (started->pid < 0) {
        pd_close(&started->socket);
        return -1;
    }
    pd_error outcome = {PD_INTERNAL, .message = "the spawner ended as it started"};
    TEMP_FAILURE_RETRY(recv(started->socket, &outcome, sizeof outcome, 0));
    if (outcome.code == PD_OK)
        return 0;
    spawner_stop(started);
    return pd_fail_with(err, &outcome);
}

void spawner_stop(spawner *started)
{
    pd_close(&started->socket);
    TEMP_FAILURE_RETRY(waitpid(started->pid, NULL, 0));
}
