/* GetSshServer. */
#include <stdlib.h>

#include "common/port/ssh.h"
#include "services/guest-agent/port/service.h"
#include "services/guest-agent/port/sshd.h"

struct inquiry {
    struct call *call;
    pd_stream *tunnel;
    pd_buffer host_key;
    const char *user;
};

static void find_default_user(void *user)
{
    struct inquiry *inquiry = user;
    struct call *call = inquiry->call;
    inquiry->user = sshd_default_user(call->defaults, &call->arena);
}

static void answer(void *user)
{
    pd_autofree struct inquiry *inquiry = user;
    Paddock__V1__GetSshServerResponse response = PADDOCK__V1__GET_SSH_SERVER_RESPONSE__INIT;
    response.host_key = (char *)pd_buffer_text(&inquiry->host_key);
    response.user = (char *)inquiry->user;
    call_reply(inquiry->call, &response.base);
    pd_buffer_done(&inquiry->host_key);
}

static void collect_host_key(void *user)
{
    enum { MAX_HOST_KEY = 256 };
    struct inquiry *inquiry = user;
    pd_buffer *key = &inquiry->host_key;
    pd_autobuffer pd_buffer piece = {0};
    pd_stream_event event;
    while ((event = pd_stream_receive_bytes(inquiry->tunnel, &piece)) == PD_STREAM_MESSAGE)
        pd_buffer_append(key, piece.data, PD_MIN(piece.length, MAX_HOST_KEY - key->length));
    if (event != PD_STREAM_CLOSED)
        return;
    pd_error status = *pd_stream_status(inquiry->tunnel);
    pd_stream_close(inquiry->tunnel, NULL);
    pd_buffer_truncate(key, pd_ssh_key_length(pd_buffer_text(key)));
    if (status.code == PD_OK && key->length > 0) {
        pd_pool_submit(inquiry->call->agent->file_pool, find_default_user, answer, inquiry);
        return;
    }
    if (status.code == PD_OK)
        pd_error_set(&status, PD_FAILED_PRECONDITION, "", "ssh-keygen made no host key");
    call_finish(inquiry->call, &status);
    pd_buffer_done(key);
    free(inquiry);
}

void serve_get_ssh_server(struct call *call)
{
    struct inquiry *inquiry = pd_new(struct inquiry);
    *inquiry = (struct inquiry){.call = call, .tunnel = sshd_print_host_key(call->agent)};
    pd_stream_watch(inquiry->tunnel, collect_host_key, inquiry);
}
