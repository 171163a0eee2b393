/* The pool: which call goes on which connection, and when another is needed. */
#include "common/http/client.h"

#include <stdlib.h>

#include "common/http/line.h"

struct pd_http_client {
    pd_loop *loop;
    pd_http_client_options options;
    pd_list waiting; /* trips */
    pd_list lines;
    pd_list attempts;
    size_t line_count;
    size_t attempt_count;
    bool only_http1; /* as far as is known */
    bool saturated;  /* more connections were refused, until no call waits or a line closes */
    pd_task dispatch;
};

struct pd_http_attempt {
    pd_list link;
    pd_http_client *client;
    bool http2;
    void *connecting;
};

static pd_http_trip *trip_at(pd_list *node)
{
    return PD_CONTAINER(node, pd_http_trip, link);
}

static void leave_line(pd_http_trip *trip)
{
    pd_http_line *line = pd_take(trip->line);
    line->protocol->forget(line, trip);
    pd_list_remove(&trip->link);
    if (--line->trip_count == 0)
        pd_timer_start(line->idle_timer, line->options->idle_timeout_ms);
    if (!pd_list_empty(&line->client->waiting))
        pd_task_schedule(&line->client->dispatch);
}

static void enqueue(pd_http_trip *trip)
{
    pd_list_append(&trip->client->waiting, &trip->link);
    pd_task_schedule(&trip->client->dispatch);
}

void pd_http_line_finish(pd_http_trip *trip, const pd_error *status)
{
    trip->line->used |= !status;
    leave_line(trip);
    pd_http_trip_end(trip, status);
}

void pd_http_line_lose(pd_http_trip *trip, bool unseen, const pd_error *cause)
{
    leave_line(trip);
    if (pd_http_trip_rewind(trip, unseen))
        enqueue(trip);
    else
        pd_http_trip_end(trip, cause);
}

void pd_http_line_explain_loss(const pd_http_line *line, const pd_http_trip *trip, pd_error *err)
{
    const char *failure = pd_socket_failure(line->socket);
    pd_error_set(err, PD_UNAVAILABLE, "", "the connection to the server ended %s%s%s",
                 trip->call.status ? "in the middle of its response" : "before it answered",
                 failure ? ": " : "", failure ? failure : "");
}

/* With `abruptly`, what the kernel has not yet sent is dropped too. */
static void close_line(pd_http_line *line, bool abruptly)
{
    pd_http_client *client = line->client;
    while (line->trip_count > 0) {
        pd_error cause;
        pd_http_line_explain_loss(line, trip_at(line->trips.next), &cause);
        pd_http_line_lose(trip_at(line->trips.next), false, &cause);
    }
    line->protocol->stop(line);
    if (abruptly) {
        pd_socket_abort(line->socket);
    } else {
        pd_socket_end(line->socket);
        pd_socket_flush(line->socket);
        pd_socket_free(line->socket);
    }
    pd_timer_free(line->idle_timer);
    pd_task_cancel(&line->step);
    pd_list_remove(&line->link);
    free(line);
    client->line_count--;
    client->saturated = false;
    pd_task_schedule(&client->dispatch);
}

static void time_out(void *user)
{
    close_line(user, false);
}

static void step(void *user)
{
    pd_http_line *line = user;
    pd_socket *socket = line->socket;
    line->protocol->advance(line);
    if (line->spent) {
        /* What is unsent may be a request that is now being sent elsewhere. */
        close_line(line, !pd_socket_is_flushed(socket));
        return;
    }
    bool was_full = !pd_socket_has_room(socket);
    pd_socket_flush(socket);
    if (was_full && pd_socket_has_room(socket))
        pd_task_schedule(&line->step);
    else if (line->trip_count == 0)
        pd_socket_trim(socket);
}

static void add_line(pd_http_client *client, pd_socket *socket, bool http2, uint32_t address)
{
    pd_http_line *line = pd_new(pd_http_line);
    *line = (pd_http_line){
        .client = client,
        .options = &client->options,
        .protocol = http2 ? &pd_http2_line_protocol : &pd_http1_line_protocol,
        .socket = socket,
        .address = address,
        .idle_timer = pd_timer_new(client->loop, time_out, line),
    };
    pd_list_init(&line->trips);
    pd_task_init(&line->step, client->loop, step, line);
    pd_list_append(&client->lines, &line->link);
    client->line_count++;
    line->state = line->protocol->start(line);
    pd_timer_start(line->idle_timer, client->options.idle_timeout_ms);
    pd_socket_read_to_end(socket);
    pd_socket_set_callback(socket, step, line);
}

static void board(pd_http_trip *trip, pd_http_line *line)
{
    const pd_http_request *request = trip->request;
    pd_error err;
    if (request->admit && request->admit(request->user, line->address, &err) < 0) {
        pd_http_trip_end(trip, &err);
        return;
    }
    pd_list_remove(&trip->link);
    pd_list_append(&line->trips, &trip->link);
    line->trip_count++;
    trip->line = line;
    trip->tries++;
    trip->on_used_line = line->used;
    pd_timer_stop(line->idle_timer);
    pd_task_schedule(&line->step);
    line->protocol->begin(line, trip);
}

static pd_http_line *find_line(pd_http_client *client, const pd_http_trip *trip)
{
    PD_LIST_EACH (node, &client->lines) {
        pd_http_line *line = PD_CONTAINER(node, pd_http_line, link);
        bool suits = !trip->needs_http1 || line->protocol == &pd_http1_line_protocol;
        if (suits && !line->spent && line->protocol->has_room(line))
            return line;
    }
    return NULL;
}

/* Starts attempts of one kind until there are `wanted` of them. */
static void connect_more(pd_http_client *client, bool http2, size_t wanted)
{
    const pd_http_client_options *options = &client->options;
    size_t count = 0;
    PD_LIST_EACH (node, &client->attempts)
        count += PD_CONTAINER(node, pd_http_attempt, link)->http2 == http2;
    for (; count < wanted && client->line_count + client->attempt_count < options->max_connections;
         count++) {
        pd_http_attempt *attempt = pd_new(pd_http_attempt);
        *attempt = (pd_http_attempt){.client = client, .http2 = http2};
        pd_list_append(&client->attempts, &attempt->link);
        client->attempt_count++;
        attempt->connecting = options->connect(options->user, attempt, http2);
    }
}

static bool wants_http2(const pd_http_client *client, const pd_http_trip *trip)
{
    return client->options.http2 && !client->only_http1 && !trip->needs_http1;
}

static void dispatch(void *user)
{
    pd_http_client *client = user;
    size_t for_http1 = 0;
    size_t for_http2 = 0;
    PD_LIST_EACH (node, &client->waiting) {
        pd_http_line *line = find_line(client, trip_at(node));
        if (line)
            board(trip_at(node), line);
        else
            ++*(wants_http2(client, trip_at(node)) ? &for_http2 : &for_http1);
    }
    client->saturated &= !pd_list_empty(&client->waiting);
    if (client->saturated)
        return;
    connect_more(client, false, for_http1);
    connect_more(client, true, PD_MIN(for_http2, 1));
}

static void end_attempt(pd_http_attempt *attempt)
{
    pd_list_remove(&attempt->link);
    attempt->client->attempt_count--;
    pd_task_schedule(&attempt->client->dispatch);
    free(attempt);
}

void pd_http_connected(pd_http_attempt *attempt, pd_socket *socket, bool http2, uint32_t address)
{
    pd_http_client *client = attempt->client;
    client->only_http1 |= attempt->http2 && !http2;
    end_attempt(attempt);
    add_line(client, socket, http2, address);
    /* At once, so that a server that closes every new connection uses up the call's tries. */
    dispatch(client);
}

static bool is_working(pd_http_client *client)
{
    PD_LIST_EACH (node, &client->lines)
        if (PD_CONTAINER(node, pd_http_line, link)->trip_count > 0)
            return true;
    return false;
}

/* An attempt at HTTP/2 was for all the calls that could use it, and any other for one. */
void pd_http_not_connected(pd_http_attempt *attempt, const pd_error *failure)
{
    pd_http_client *client = attempt->client;
    bool http2 = attempt->http2;
    end_attempt(attempt);
    client->saturated = failure->code == PD_RESOURCE_EXHAUSTED && is_working(client);
    if (client->saturated)
        return;
    PD_LIST_EACH (node, &client->waiting) {
        if (wants_http2(client, trip_at(node)) != http2)
            continue;
        pd_http_trip_end(trip_at(node), failure);
        if (!http2)
            return;
    }
}

static void wake(void *user)
{
    pd_http_trip *trip = user;
    if (!trip->line)
        return;
    pd_task_schedule(&trip->line->step);
    if (trip->line->protocol->wake)
        trip->line->protocol->wake(trip->line, trip);
}

pd_http_call *pd_http_call_start(pd_http_client *client, const pd_http_request *request)
{
    pd_http_trip *trip = pd_http_trip_new(client->loop, request);
    trip->client = client;
    pd_error err;
    if (pd_http_trip_check(trip, &err) < 0) {
        pd_http_trip_end(trip, &err);
        return &trip->call;
    }
    pd_stream_watch(trip->wire, wake, trip);
    enqueue(trip);
    return &trip->call;
}

void pd_http_call_free(pd_http_call *call)
{
    if (!call)
        return;
    pd_http_trip *trip = PD_CONTAINER(call, pd_http_trip, call);
    pd_http_line *line = trip->line;
    if (line) {
        leave_line(trip);
        pd_task_schedule(&line->step);
        if (line->spent && line->trip_count == 0)
            close_line(line, true);
    }
    pd_http_trip_free(trip);
}

pd_http_client *pd_http_client_new(pd_loop *loop, const pd_http_client_options *options)
{
    pd_http_client *client = pd_new(pd_http_client);
    *client = (pd_http_client){.loop = loop, .options = *options};
    pd_list_init(&client->waiting);
    pd_list_init(&client->lines);
    pd_list_init(&client->attempts);
    pd_task_init(&client->dispatch, loop, dispatch, client);
    return client;
}

void pd_http_client_close_idle(pd_http_client *client)
{
    PD_LIST_EACH (node, &client->lines) {
        pd_http_line *line = PD_CONTAINER(node, pd_http_line, link);
        if (line->trip_count == 0)
            close_line(line, !pd_socket_is_delivered(line->socket));
    }
}

void pd_http_client_free(pd_http_client *client)
{
    if (!client)
        return;
    pd_http_client_close_idle(client);
    pd_assert(client->line_count == 0 && pd_list_empty(&client->waiting));
    PD_LIST_EACH (node, &client->attempts) {
        pd_http_attempt *attempt = PD_CONTAINER(node, pd_http_attempt, link);
        client->options.cancel(attempt->connecting);
        end_attempt(attempt);
    }
    pd_task_cancel(&client->dispatch);
    free(client);
}
