#include "services/host-worker/floor/session.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/channel/channel.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/internal/v1/guest.methods.h"
#include "paddock/v1/processes.methods.h"

/* An emulated guest takes its time to fill gigabytes. */
#define COMMAND_PATIENCE_MS 1200000

struct session {
    pd_loop *loop;
    pd_channel *channel;
    pd_timer *timer;
    pd_error broken; /* why the channel is of no more use */
    /* Of the call in progress. */
    const session_call *call;
    pd_stream *stream;
    pd_error status;
};

static void finish(session *guest, const pd_error *status)
{
    if (!guest->stream)
        return;
    guest->status = *status;
    pd_stream_cancel(pd_take(guest->stream));
    pd_timer_stop(guest->timer);
    pd_loop_stop(guest->loop);
}

static void lost(void *user, const pd_error *cause)
{
    session *guest = user;
    guest->broken = *cause;
    finish(guest, cause);
}

static void timed_out(void *user)
{
    finish(user, &(pd_error){PD_DEADLINE_EXCEEDED, "", "the guest did not answer in time"});
}

static void wake(void *user)
{
    session *guest = user;
    const session_call *call = guest->call;
    for (;;) {
        pd_autoarena pd_arena arena = {0};
        void *response;
        pd_stream_event event =
            pd_stream_receive(guest->stream, call->method->response, &arena, &response);
        if (event == PD_STREAM_CLOSED)
            finish(guest, pd_stream_status(guest->stream));
        if (event != PD_STREAM_MESSAGE)
            return;
        if (call->received)
            call->received(call->user, response);
    }
}

session *session_new(int fd, pd_error *err)
{
    pd_auto(session) session *guest = pd_new(session);
    guest->loop = pd_loop_new();
    guest->timer = pd_timer_new(guest->loop, timed_out, guest);
    guest->channel =
        pd_channel_new_host(guest->loop, &(pd_channel_options){.lost = lost, .user = guest});
    return pd_channel_attach(guest->channel, fd, err) < 0 ? NULL : pd_take(guest);
}

void session_free(session *guest)
{
    if (!guest)
        return;
    pd_channel_free(guest->channel, NULL);
    pd_timer_free(guest->timer);
    pd_loop_free(guest->loop);
    free(guest);
}

void session_detach(session *guest)
{
    pd_channel_detach(guest->channel);
}

int session_attach(session *guest, int fd, pd_error *err)
{
    return pd_channel_attach(guest->channel, fd, err);
}

int session_check(const session *guest, pd_error *err)
{
    return guest->broken.code == PD_OK ? 0 : pd_fail_with(err, &guest->broken);
}

pd_stream *session_open(session *guest, const pd_method *method)
{
    return guest->broken.code == PD_OK ? pd_channel_call(guest->channel, method)
                                       : pd_stream_failed(guest->loop, &guest->broken);
}

int session_await(session *guest, pd_stream *stream, const session_call *call, pd_error *err)
{
    guest->call = call;
    guest->stream = stream;
    pd_stream_watch(stream, wake, guest);
    pd_timer_start(guest->timer, call->timeout_ms ? call->timeout_ms : SESSION_PATIENCE_MS);
    pd_loop_run(guest->loop);
    return guest->status.code == PD_OK ? 0 : pd_fail_with(err, &guest->status);
}

int session_perform(session *guest, const session_call *call, pd_error *err)
{
    pd_stream *stream = session_open(guest, call->method);
    pd_stream_send(stream, call->request);
    pd_stream_end(stream);
    return session_await(guest, stream, call, err);
}

int session_activate(session *guest, const char *hostname, const char *user, const char *workdir,
                     pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    uint8_t entropy[64];
    pd_random_bytes(entropy, sizeof entropy);
    Paddock__Internal__V1__ActivateRequest request = PADDOCK__INTERNAL__V1__ACTIVATE_REQUEST__INIT;
    request.time = pd_timestamp_new(&arena, pd_wall_us());
    request.entropy = (ProtobufCBinaryData){sizeof entropy, entropy};
    request.hostname = pd_arena_strdup(&arena, hostname);
    request.user = pd_arena_strdup(&arena, user);
    request.workdir = pd_arena_strdup(&arena, workdir);
    pd_message_put(&request.base, "template_env", "PATH",
                   "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", &arena);
    return session_perform(guest, &(session_call){&pd_method_activate, &request.base}, err);
}

static void keep_output(command_result *result, ProtobufCBinaryData data)
{
    size_t used = strlen(result->output);
    size_t length = PD_MIN(data.len, sizeof result->output - 1 - used);
    if (length)
        memcpy(result->output + used, data.data, length);
    result->output[used + length] = '\0';
}

static void note_event(void *user, const void *response)
{
    command_result *result = user;
    const Paddock__V1__ProcessEvent *event =
        ((const Paddock__V1__StartProcessResponse *)response)->event;
    if (!event)
        return;
    if (event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_STDOUT_DATA)
        keep_output(result, event->stdout_data);
    if (event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_STDERR_DATA)
        keep_output(result, event->stderr_data);
    if (event->kind_case == PADDOCK__V1__PROCESS_EVENT__KIND_EXITED)
        result->exit_code = event->exited->code;
}

int session_run(session *guest, const char *const *argv, command_result *result, pd_error *err)
{
    Paddock__V1__Command command = PADDOCK__V1__COMMAND__INIT;
    while (argv[command.n_argv])
        command.n_argv++;
    pd_autofree ProtobufCBinaryData *words = pd_alloc_array(command.n_argv, sizeof *words);
    for (size_t i = 0; i < command.n_argv; i++)
        words[i] = pd_bytes_of(argv[i]);
    command.argv = words;
    Paddock__V1__StartProcessRequest request = PADDOCK__V1__START_PROCESS_REQUEST__INIT;
    request.command = &command;
    *result = (command_result){.exit_code = -1};
    session_call call = {&pd_method_start_process, &request.base, COMMAND_PATIENCE_MS,
                         .received = note_event, .user = result};
    return session_perform(guest, &call, err);
}
