#include "services/egress-gateway/supervisor/tool_lines.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "common/base/text.h"
#include "common/port/splice.h"
#include "common/stream/bytes.h"
#include "paddock/internal/v1/toolshed.methods.h"

/* A proxy stops waiting after 5 seconds. */
#define TIMEOUT_MS 4000

#define KIND(name) PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__KIND_##name

struct tool_lines {
    pd_rpc_channel *gateway;
    proxy_process *proxy;
    const pd_map *sandboxes;
    pd_list open;
};

struct line {
    pd_list node;
    tool_lines *all;
    uint64_t question_id;
    char *sandbox_id;
    /* These two until the tool-gateway's greeting, and then the splice. */
    pd_stream *bytes;
    pd_timer *patience;
    pd_splice *splice;
};

static void refuse(const tool_lines *self, uint64_t question_id, const pd_error *cause)
{
    Paddock__Internal__V1__GatewayToProxy__Failure failure =
        PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__FAILURE__INIT;
    failure.code = (int32_t)cause->code;
    failure.message = (char *)cause->message;
    to_proxy message = PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__INIT;
    message.id = question_id;
    message.kind_case = KIND(FAILURE);
    message.failure = &failure;
    proxy_process_send(self->proxy, &message, NULL, 0);
}

static void forget(void *user, const pd_error *status)
{
    (void)status;
    struct line *line = user;
    pd_list_remove(&line->node);
    pd_stream_cancel(line->bytes);
    pd_timer_free(line->patience);
    free(line->sandbox_id);
    free(line);
}

/* gRPC's own words hold the fleet's addresses, and a guest reads these. */
static void give_up(void *user)
{
    struct line *line = user;
    refuse(line->all, line->question_id,
           &(pd_error){PD_UNAVAILABLE, .message = "the tool-gateway is not available"});
    forget(line, NULL);
}

static int hand_over(struct line *line)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    pd_autoclose int theirs = ends[1];
    const pd_splice_options options = {ends[0], ends[0], .done = forget, .user = line};
    if (!(line->splice = pd_splice_start(pd_take(line->bytes), &options, &(pd_error){0})))
        return -1;
    Paddock__Internal__V1__GatewayToProxy__ToolsOpened opened =
        PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__TOOLS_OPENED__INIT;
    to_proxy message = PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__INIT;
    message.id = line->question_id;
    message.kind_case = KIND(TOOLS_OPENED);
    message.tools_opened = &opened;
    proxy_process_send(line->all->proxy, &message, &theirs, 1);
    return 0;
}

static void await_greeting(void *user)
{
    struct line *line = user;
    pd_autobuffer pd_buffer greeting = {0};
    pd_stream_event event = pd_stream_receive_bytes(line->bytes, &greeting);
    if (event == PD_STREAM_WAIT)
        return;
    pd_timer_stop(line->patience);
    if (event != PD_STREAM_MESSAGE || hand_over(line) < 0)
        give_up(line);
}

static int admit(const tool_lines *self, const attachment *sandbox, pd_error *err)
{
    if (!sandbox || !sandbox->policy || lease_clock_ms() >= sandbox->lease_end_ms)
        return pd_fail(err, PD_FAILED_PRECONDITION, "the sandbox has ended, or its lease has");
    if (!self->gateway)
        return pd_fail(err, PD_UNAVAILABLE,
                       "this host's egress-gateway lacks the setting tools.address");
    size_t all = 0, own = 0;
    PD_LIST_EACH (node, &self->open) {
        all++;
        own += pd_text_equal(PD_CONTAINER(node, struct line, node)->sandbox_id, sandbox->id);
    }
    if (all == MAX_TOOL_LINES || own == MAX_TOOL_LINES_OF_SANDBOX)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "a sandbox may have %d connections to its MCP endpoint, and a tenant %d on "
                       "one host",
                       MAX_TOOL_LINES_OF_SANDBOX, MAX_TOOL_LINES);
    return 0;
}

void tool_lines_open(tool_lines *self, const from_proxy *question)
{
    const attachment *sandbox = pd_map_get(self->sandboxes, question->open_tools->sandbox_id);
    pd_error err;
    if (admit(self, sandbox, &err) < 0) {
        refuse(self, question->id, &err);
        return;
    }
    pd_autofree char *generation = pd_format("%u", sandbox->generation);
    const pd_header headers[] = {
        {PD_HEADER_SANDBOX, sandbox->id}, {PD_HEADER_GENERATION, generation}, {0}};
    pd_stream *call =
        pd_rpc_open(self->gateway, &pd_method_reach_tools, &(pd_rpc_options){.headers = headers});
    struct line *line = pd_new(struct line);
    *line = (struct line){.all = self,
                          .question_id = question->id,
                          .sandbox_id = pd_strdup(sandbox->id),
                          .bytes = pd_bytes_as_caller(call)};
    line->patience = pd_timer_new(pd_stream_loop(line->bytes), give_up, line);
    pd_timer_start(line->patience, TIMEOUT_MS);
    pd_stream_watch(line->bytes, await_greeting, line);
    pd_list_append(&self->open, &line->node);
}

tool_lines *tool_lines_new(pd_rpc_channel *gateway, proxy_process *proxy, const pd_map *sandboxes)
{
    tool_lines *self = pd_new(tool_lines);
    *self = (tool_lines){gateway, proxy, sandboxes};
    pd_list_init(&self->open);
    return self;
}

void tool_lines_free(tool_lines *self)
{
    if (!self)
        return;
    PD_LIST_EACH (node, &self->open) {
        struct line *line = PD_CONTAINER(node, struct line, node);
        if (line->splice)
            pd_splice_stop(line->splice, &(pd_error){PD_CANCELLED});
        else
            forget(line, NULL);
    }
    free(self);
}
