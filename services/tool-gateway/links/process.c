/* Servers that speak on stdin and stdout. The loop reads a process's output, and hands each message
 * to the errand that waits for it. Each replica has a process of its own in the shared sandbox. */
#include <signal.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/text.h"
#include "common/mcp/lines.h"
#include "paddock/v1/processes.methods.h"
#include "services/tool-gateway/links/link.h"
#include "services/tool-gateway/links/sandbox.h"

/* An inbox takes no more notifications and requests than this, however many its server sends. */
enum { MAX_INBOX = 64, CHECK_MS = 100, KILL_TIMEOUT_MS = 15000 };

#define EVENT(name) PADDOCK__V1__PROCESS_EVENT__KIND_##name

struct process {
    struct link link;
    pd_loop *loop;
    pd_arena arena;
    struct berth berth;
    pd_rpc_channel *host;
    pd_monitor writing; /* keeps lines apart */

    /* The loop's. */
    pd_stream *output;
    pd_mcp_lines lines;

    pd_monitor monitor; /* for the rest */
    char *grant;
    uint32_t pid; /* 0 until it has started */
    pd_list waiters;
    pd_buffer tail;
    pd_error end; /* once it is broken */
};

struct waiter {
    pd_list link;
    struct parcel *parcel;
    json_t *inbox;
};

static void end_process(struct process *process, const pd_error *cause)
{
    PD_LOCK(&process->monitor);
    if (!process->link.is_broken)
        process->end = *cause;
    process->link.is_broken = true;
    pd_monitor_notify(&process->monitor);
}

#define END_PROCESS(process, ...)                                                                  \
    do {                                                                                           \
        pd_error end_cause;                                                                        \
        (void)fail_server(&end_cause, __VA_ARGS__);                                                \
        end_process(process, &end_cause);                                                          \
    } while (0)

/* Any errand can answer a request of the server's. Progress is only for the call that it is of. */
static bool is_for(const struct waiter *waiter, const json_t *message)
{
    const json_t *token = json_object_get(json_object_get(message, "params"), "progressToken");
    if (json_object_get(message, "id"))
        return json_object_get(message, "method");
    return json_equal(token, json_object_get(waiter->parcel->message, "id"));
}

static void route(struct process *process, json_t *message)
{
    if (pd_text_equal(pd_mcp_string(message, "method"), "notifications/tools/list_changed"))
        process->link.suspects_change = true;
    PD_LOCK(&process->monitor);
    PD_LIST_EACH (node, &process->waiters) {
        struct waiter *waiter = PD_CONTAINER(node, struct waiter, link);
        if (!waiter->parcel->response && parcel_is_answered_by(waiter->parcel, message))
            waiter->parcel->response = json_incref(message);
        else if (waiter->inbox && json_array_size(waiter->inbox) < MAX_INBOX &&
                 is_for(waiter, message))
            json_array_append(waiter->inbox, message);
        else
            continue;
        pd_monitor_notify(&process->monitor);
        return;
    }
}

/* Servers do print banners among their messages. But a response that cannot be read is some
 * call's, and nothing says whose. */
static void take_line(void *user, const char *text, size_t length)
{
    struct process *process = user;
    pd_auto(json_t) json_t *message = NULL;
    pd_error err;
    if (!text)
        END_PROCESS(process, "it sent a message of more than 4 MiB");
    else if (pd_json_parse(text, length, &message, &err) == 0)
        route(process, message);
    else if (pd_text_after(text, "{\""))
        END_PROCESS(process, "it sent a message that cannot be read: %s", err.message);
}

static void note_event(struct process *process, const Paddock__V1__ProcessEvent *event)
{
    PD_LOCK(&process->monitor);
    if (event->kind_case == EVENT(STDERR_DATA))
        keep_last_words(&process->tail, event->stderr_data);
    if (event->kind_case == EVENT(STARTED))
        process->pid = event->started->pid;
    pd_monitor_notify(&process->monitor);
}

static void take_event(struct process *process, const Paddock__V1__ProcessEvent *event)
{
    if (event->kind_case == EVENT(STDOUT_DATA) && event->stdout_data.len)
        pd_mcp_lines_feed(&process->lines, event->stdout_data.data, event->stdout_data.len);
    else if (event->kind_case == EVENT(EXITED))
        END_PROCESS(process, "it exited with %d%s", event->exited->code,
                    event->exited->out_of_memory ? ", out of memory" : "");
    else if (event->kind_case == EVENT(MISSED_BYTES))
        END_PROCESS(process, "some of its output was lost");
    else
        note_event(process, event);
}

/* Without a reason, the words may be gRPC's own, which hold the fleet's addresses. */
static void lose(struct process *process, const pd_error *status)
{
    END_PROCESS(process, "%s", *status->reason ? status->message : "its sandbox cannot be reached");
}

static void read_output(void *user)
{
    struct process *process = user;
    while (!process->link.is_broken) {
        pd_autoarena pd_arena arena = {0};
        Paddock__V1__StartProcessResponse *response;
        pd_stream_event event = pd_stream_receive(
            process->output, &paddock__v1__start_process_response__descriptor, &arena, &response);
        if (event == PD_STREAM_WAIT || event == PD_STREAM_END)
            return;
        if (event == PD_STREAM_CLOSED)
            lose(process, pd_stream_status(process->output));
        else if (response->event)
            take_event(process, response->event);
    }
    pd_stream_cancel(pd_take(process->output));
}

static int ask_host(struct process *process, const char *grant, const pd_method *method,
                    const void *request, pd_rpc_options options, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const pd_header headers[] = {{PD_HEADER_GRANT, grant}, {0}};
    options.headers = headers;
    void *response;
    return pd_rpc_call(process->host, method, &options, request, &arena, &response, err);
}

/* Under the monitor. */
static int check_alive(struct process *process, struct errand *errand, pd_error *err)
{
    if (!process->link.is_broken)
        return errand_check_time(errand, err);
    tell_last_words(errand, &process->tail);
    return pd_fail_with(err, &process->end);
}

static char *current_grant(struct process *process, struct errand *errand, pd_error *err)
{
    PD_LOCK(&process->monitor);
    while (check_alive(process, errand, err) == 0) {
        if (process->pid)
            return pd_strdup(process->grant);
        pd_monitor_wait_until(&process->monitor, pd_monotonic_ms() + CHECK_MS);
    }
    return NULL;
}

/* After a failure, part of the line may be in the pipe, so the process is of no more use. One that
 * has exited says so by itself, with its last words. */
static void write_line(struct process *process, struct errand *errand, const char *grant,
                       const pd_buffer *line)
{
    Paddock__V1__ProcessSelector selector = PADDOCK__V1__PROCESS_SELECTOR__INIT;
    selector.by_case = PADDOCK__V1__PROCESS_SELECTOR__BY_PID;
    selector.pid = process->pid;
    Paddock__V1__WriteInputRequest request = PADDOCK__V1__WRITE_INPUT_REQUEST__INIT;
    request.sandbox_id = (char *)process->berth.sandbox_id;
    request.process = &selector;
    PD_LOCK(&process->writing);
    for (size_t at = 0; at < line->length && !process->link.is_broken; at += request.data.len) {
        request.data = (ProtobufCBinaryData){PD_MIN(line->length - at, PD_MIB), line->data + at};
        pd_rpc_options options = {PD_MAX(errand->deadline_ms - pd_monotonic_ms(), KILL_TIMEOUT_MS),
                                  .still_wanted = gateway_goes_on, .user = errand->gateway};
        pd_error err;
        if (ask_host(process, grant, &pd_method_write_input, &request, options, &err) == 0)
            continue;
        if (err.code != PD_NOT_FOUND && err.code != PD_FAILED_PRECONDITION)
            lose(process, &err);
        return;
    }
}

static void enlist(struct process *process, struct waiter *waiter)
{
    PD_LOCK(&process->monitor);
    pd_list_append(&process->waiters, &waiter->link);
}

/* Returns 1 with what the inbox held, which the caller takes; or 0 once the response has come. With
 * 0 and -1, the waiter has left the list. */
static int await_mail(struct process *process, struct errand *errand, struct waiter *waiter,
                      json_t **mail, pd_error *err)
{
    PD_LOCK(&process->monitor);
    while (json_array_size(waiter->inbox) == 0) {
        if (waiter->parcel->response || check_alive(process, errand, err) < 0) {
            pd_list_remove(&waiter->link);
            json_decref(waiter->inbox);
            return waiter->parcel->response ? 0 : -1;
        }
        pd_monitor_wait_until(&process->monitor, pd_monotonic_ms() + CHECK_MS);
    }
    *mail = waiter->inbox;
    /* A server that keeps sending must not keep the errand past its time. */
    waiter->inbox = errand_check_time(errand, NULL) == 0 ? json_array() : NULL;
    return 1;
}

static int send_line(struct link *link, struct errand *errand, struct parcel *parcel, pd_error *err)
{
    struct process *process = (struct process *)link;
    pd_autofree char *grant = current_grant(process, errand, err);
    if (!grant)
        return -1;
    pd_autobuffer pd_buffer line = {0};
    pd_json_print(parcel->message, 0, &line);
    pd_buffer_append_text(&line, "\n");
    bool waits =
        json_object_get(parcel->message, "id") && json_object_get(parcel->message, "method");
    struct waiter waiter = {.parcel = parcel, .inbox = waits ? json_array() : NULL};
    if (waits)
        enlist(process, &waiter);
    parcel->sent = true;
    write_line(process, errand, grant, &line);
    int result = waits;
    while (result > 0) {
        pd_auto(json_t) json_t *mail = NULL;
        result = await_mail(process, errand, &waiter, &mail, err);
        for (size_t i = 0; i < json_array_size(mail); i++)
            link_hear(link, errand, json_array_get(mail, i));
    }
    return result;
}

static void free_process(void *user)
{
    struct process *process = user;
    pd_stream_cancel(process->output);
    pd_mcp_lines_done(&process->lines);
    pd_buffer_done(&process->tail);
    pd_monitor_done(&process->monitor);
    pd_monitor_done(&process->writing);
    pd_arena_done(&process->arena);
    free(process->grant);
    free(process);
}

/* The process itself ends with its sandbox, or when this replica next starts one there. */
static void close_process(struct link *link)
{
    struct process *process = (struct process *)link;
    pd_rpc_channel_free(process->host);
    pd_loop_post(process->loop, free_process, process);
}

static void kill_predecessor(struct process *process, const char *tag)
{
    Paddock__V1__ProcessSelector selector = PADDOCK__V1__PROCESS_SELECTOR__INIT;
    selector.by_case = PADDOCK__V1__PROCESS_SELECTOR__BY_TAG;
    selector.tag = (char *)tag;
    Paddock__V1__SignalProcessRequest request = PADDOCK__V1__SIGNAL_PROCESS_REQUEST__INIT;
    request.sandbox_id = (char *)process->berth.sandbox_id;
    request.process = &selector;
    request.signal = SIGKILL;
    ask_host(process, process->grant, &pd_method_signal_process, &request,
             (pd_rpc_options){KILL_TIMEOUT_MS}, &(pd_error){0});
}

struct launch {
    struct process *process;
    const struct way *way;
    Paddock__V1__StartProcessRequest *request;
};

static void launch(void *user)
{
    const struct launch *what = user;
    what->process->output = sandbox_start(what->process->host, what->way, what->request);
    pd_stream_watch(what->process->output, read_output, what->process);
}

static struct process *process_new(pd_loop *loop, const struct way *way, pd_rpc_channel *host)
{
    struct process *process = pd_new(struct process);
    *process = (struct process){{&process_transport, .suspects_change = true},
                                loop,
                                .host = host,
                                .lines = {take_line, process},
                                .grant = pd_strdup(way->route->grant)};
    pd_arena *arena = &process->arena;
    const struct berth *berth = &way->berth;
    process->berth = (struct berth){
        pd_arena_strdup(arena, berth->version), pd_arena_strdup(arena, berth->sharer),
        pd_arena_strdup(arena, berth->ticket), pd_arena_strdup(arena, berth->sandbox_id)};
    pd_monitor_init(&process->monitor);
    pd_monitor_init(&process->writing);
    pd_list_init(&process->waiters);
    return process;
}

static struct link *open_process(struct errand *errand, pd_error *err)
{
    const struct gateway *gateway = errand->gateway;
    const Paddock__V1__ToolProcess *settings = errand->server.settings->process;
    struct way way;
    pd_rpc_channel *host;
    if (sandbox_find(errand, &way, err) < 0 || !(host = sandbox_connect(gateway, &way, err)))
        return NULL;
    struct process *process = process_new(gateway->service->loop, &way, host);
    Paddock__V1__StartProcessRequest *request =
        sandbox_command(errand, &way, settings->argv, settings->n_argv);
    request->command->open_stdin = true;
    request->command->tag = pd_arena_format(errand->tables.arena, "mcp-%.12s", gateway->replica);
    kill_predecessor(process, request->command->tag);
    pd_loop_call(process->loop, launch, &(struct launch){process, &way, request});
    return &process->link;
}

static int resume(struct link *link, struct errand *errand, pd_error *err)
{
    struct process *process = (struct process *)link;
    struct way way = {process->berth};
    bool is_gone = false;
    int result = link->is_broken ? -1 : sandbox_renew(errand, &way, &is_gone, err);
    if (is_gone)
        end_process(process, err);
    PD_LOCK(&process->monitor);
    if (link->is_broken)
        return pd_fail_with(err, &process->end);
    if (result < 0)
        return -1;
    free(process->grant);
    process->grant = pd_strdup(way.route->grant);
    return 0;
}

const struct transport process_transport = {true, open_process, resume, send_line, close_process};
