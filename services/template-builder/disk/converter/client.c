#include "services/template-builder/disk/converter/client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/local/descriptors.h"

enum { CHECK_INTERVAL_MS = 200 };

struct converter_job {
    int socket, lifeline;
    bool (*still_wanted)(void *user);
    void *user;
};

static int make_sockets(int ends[2], pd_error *err)
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return pd_fail_errno(err, errno, "cannot make a socket for the converter");
    return 0;
}

int converter_start(const char *program, converter *started, pd_error *err)
{
    int ends[2];
    if (make_sockets(ends, err) < 0)
        return -1;
    pd_autoclose int ours = ends[0], theirs = ends[1];
    posix_spawn_file_actions_t actions;
    pd_assert(posix_spawn_file_actions_init(&actions) == 0 &&
              posix_spawn_file_actions_adddup2(&actions, theirs, STDIN_FILENO) == 0 &&
              posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1) == 0);
    /* The builder's environment may hold passwords. */
    int code = posix_spawn(&started->pid, program, &actions, NULL,
                           (char *[]){(char *)program, NULL}, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    if (code != 0)
        return pd_fail_errno(err, code, "cannot run %s", program);
    started->control = pd_take_fd(&ours);
    return 0;
}

static int pass_on(pd_error *status, pd_error *err)
{
    static const char *const reasons[] = {PD_REASON_IMAGE_INVALID, PD_REASON_IMAGE_TOO_LARGE};
    status->message[sizeof status->message - 1] = '\0';
    const char *reason = "";
    for (size_t i = 0; i < PD_COUNT(reasons); i++)
        if (strncmp(status->reason, reasons[i], sizeof status->reason) == 0)
            reason = reasons[i];
    return pd_fail_reason(err, pd_code_from_number(status->code), reason, "%s", status->message);
}

int converter_await(converter_job *job, converter_member *member, pd_error *err)
{
    do {
        if (job->still_wanted && !job->still_wanted(job->user))
            return pd_fail(err, PD_CANCELLED, "it is no longer wanted");
    } while (poll(&(struct pollfd){job->socket, POLLIN}, 1, CHECK_INTERVAL_MS) <= 0);

    converter_reply reply;
    if (recv(job->socket, &reply, sizeof reply, MSG_DONTWAIT) != sizeof reply ||
        (*reply.member.name && !member))
        return pd_fail(err, PD_INTERNAL,
                       "the converter ended early: it ran out of memory or time, or crashed");
    if (reply.status.code != PD_OK)
        return pass_on(&reply.status, err);
    if (!*reply.member.name)
        return 0;
    *member = reply.member;
    member->name[sizeof member->name - 1] = member->target[sizeof member->target - 1] = '\0';
    return 1;
}

int converter_confine(const converter *self, pd_error *err)
{
    uid_t uid = geteuid();
    if (send(self->control, &uid, sizeof uid, MSG_NOSIGNAL) < 0)
        return pd_fail_errno(err, errno, "cannot reach " CONVERTER_PROGRAM);
    return converter_await(&(converter_job){self->control}, NULL, err);
}

void converter_stop(const converter *self)
{
    close(self->control);
    TEMP_FAILURE_RETRY(waitpid(self->pid, NULL, 0));
}

converter_job *converter_job_new(const converter *self, bool (*still_wanted)(void *user),
                                 void *user, pd_error *err)
{
    int sockets[2], pipe_ends[2];
    if (make_sockets(sockets, err) < 0)
        return NULL;
    pd_auto(converter_job) converter_job *job = pd_new(converter_job);
    *job = (converter_job){sockets[0], -1, still_wanted, user};
    pd_cleanup(pd_fds_close) pd_fds theirs = {{sockets[1], -1}, 2};
    if (pipe2(pipe_ends, O_CLOEXEC) < 0) {
        pd_error_set_errno(err, errno, "cannot make a pipe for the converter");
        return NULL;
    }
    theirs.items[1] = pipe_ends[0];
    job->lifeline = pipe_ends[1];
    if (pd_send_with_fds(self->control, "", 1, &theirs) < 0) {
        pd_error_set(err, PD_UNAVAILABLE, "",
                     CONVERTER_PROGRAM " has ended; the operator must restart the builder");
        return NULL;
    }
    return pd_take(job);
}

void converter_job_free(converter_job *job)
{
    pd_close(&job->socket);
    pd_close(&job->lifeline);
    free(job);
}

int converter_send(converter_job *job, const converter_request *request, const int *fds,
                   size_t fd_count, pd_error *err)
{
    pd_fds sent = {.count = fd_count};
    for (size_t i = 0; i < fd_count; i++)
        sent.items[i] = fds[i];
    /* If the job has ended, the wait for its answer says why. */
    if (pd_send_with_fds(job->socket, request, sizeof *request, &sent) < 0 && errno != EPIPE &&
        errno != ECONNRESET)
        return pd_fail_errno(err, errno, "cannot reach the converter");
    return 0;
}
