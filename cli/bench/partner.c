#include "cli/bench/partner.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/file.h"

/* Returns the program's exit status. Unless `said` is NULL, it gets what that wrote to stderr. */
static int reap(partner *p, pd_buffer *said)
{
    shutdown(fileno(p->channel), SHUT_WR);
    int status = process_wait(p->pid);
    pd_autofree char *errors = pd_format("/proc/self/fd/%d", p->errors);
    if (said)
        pd_file_read(AT_FDCWD, errors, PD_MIB, said, NULL);
    fclose(p->channel);
    close(p->errors);
    *p = (partner){p->name};
    return status;
}

void partner_stop(partner *p)
{
    if (p->pid)
        reap(p, NULL);
}

static int read_reply(partner *p, json_t **reply, pd_error *err)
{
    pd_autofree char *line = NULL;
    ssize_t length = getline(&line, &(size_t){0}, p->channel);
    if (length > 0)
        return pd_json_parse(line, (size_t)length, reply, err);
    pd_autobuffer pd_buffer said = {0};
    int status = reap(p, &said);
    pd_autofree char *cause = most_telling_line(pd_buffer_text(&said));
    return pd_fail(err, PD_INTERNAL, "%s ended with status %d: %s", p->name, status, cause);
}

int partner_start(partner *p, const char *name, const launch *what, json_t **greeting,
                  pd_error *err)
{
    int ends[2];
    pd_autoclose int errors = memfd_create("errors", MFD_CLOEXEC);
    if (errors < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return pd_fail_errno(err, errno, "cannot make a channel to %s", name);
    pd_autoclose int ours = ends[0];
    pid_t pid = process_start(what, ends[1], ends[1], errors, err);
    close(ends[1]);
    if (pid < 0)
        return -1;
    *p = (partner){name, pid, fdopen(pd_take_fd(&ours), "r"), pd_take_fd(&errors)};
    pd_assert(p->channel);
    return read_reply(p, greeting, err);
}

int partner_ask(partner *p, json_t *request, json_t **reply, pd_error *err)
{
    pd_auto(json_t) json_t *owned = request;
    pd_autobuffer pd_buffer line = {0};
    pd_json_print(owned, 0, &line);
    pd_buffer_append_text(&line, "\n");
    /* If the program has ended, reading says how. */
    send(fileno(p->channel), line.data, line.length, MSG_NOSIGNAL);
    return read_reply(p, reply, err);
}

int partner_time(partner *p, json_t *request, int64_t *microseconds, pd_error *err)
{
    pd_auto(json_t) json_t *reply = NULL;
    if (partner_ask(p, request, &reply, err) < 0)
        return -1;
    *microseconds = reply_number(reply, "microseconds");
    return 0;
}
