#include "common/mcp/stdio.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "common/mcp/incoming.h"
#include "common/mcp/lines.h"

struct pd_mcp_stdio {
    const pd_mcp_server *server;
    pd_mcp_writer *write;
    void *user;
    pd_mcp_lines lines;
    pd_list open;
    size_t open_count;
};

struct open_request {
    pd_mcp_incoming incoming;
    pd_list link;
    pd_mcp_stdio *connection; /* NULL once that is gone */
};

static struct open_request *open_of(pd_mcp_incoming *incoming)
{
    return PD_CONTAINER(incoming, struct open_request, incoming);
}

static void send_line(pd_mcp_incoming *incoming, const json_t *message)
{
    const pd_mcp_stdio *connection = open_of(incoming)->connection;
    if (!message || incoming->is_cancelled)
        return;
    pd_autobuffer pd_buffer line = {0};
    pd_json_print(message, 0, &line);
    pd_buffer_append_text(&line, "\n");
    connection->write(connection->user, line.data, line.length);
}

static void finish(pd_mcp_incoming *incoming, const json_t *response)
{
    pd_autofree struct open_request *open = open_of(incoming);
    send_line(incoming, response);
    if (open->connection)
        open->connection->open_count--;
    pd_list_remove(&open->link);
    pd_mcp_incoming_done(incoming);
}

static void heed(pd_mcp_stdio *connection, const pd_mcp_incoming *notification)
{
    if (!pd_text_equal(notification->method, "notifications/cancelled"))
        return;
    const json_t *id = json_object_get(notification->params, "requestId");
    PD_LIST_EACH (node, &connection->open) {
        pd_mcp_incoming *incoming = &PD_CONTAINER(node, struct open_request, link)->incoming;
        if (json_equal(incoming->id, id)) {
            pd_mcp_incoming_cancel(incoming);
            return;
        }
    }
}

static void take(void *user, const char *text, size_t length)
{
    static const pd_mcp_transport transport = {send_line, finish};
    pd_mcp_stdio *connection = user;
    struct open_request *open = pd_new(struct open_request);
    pd_mcp_incoming *incoming = &open->incoming;
    *open = (struct open_request){{connection->server, &transport, connection->user},
                                  .connection = connection};
    pd_list_append(&connection->open, &open->link);
    connection->open_count++;
    if (!text) {
        pd_mcp_incoming_reject(incoming, PD_MCP_INVALID_REQUEST, "a message has at most 4 MiB");
    } else if (!pd_mcp_incoming_read(incoming, text, length)) {
        return;
    } else if (!incoming->method || !incoming->id) {
        heed(connection, incoming);
        finish(incoming, NULL);
    } else if (connection->open_count > PD_MCP_MAX_OPEN_REQUESTS) {
        pd_mcp_refuse(&incoming->request, PD_MCP_INTERNAL_ERROR,
                      "%d requests are open already; try again when one has ended",
                      PD_MCP_MAX_OPEN_REQUESTS);
    } else {
        pd_mcp_incoming_serve(incoming);
    }
}

pd_mcp_stdio *pd_mcp_stdio_new(const pd_mcp_server *server, pd_mcp_writer *write, void *user)
{
    pd_mcp_stdio *connection = pd_new(pd_mcp_stdio);
    *connection = (pd_mcp_stdio){server, write, user, {take, connection}};
    pd_list_init(&connection->open);
    return connection;
}

void pd_mcp_stdio_free(pd_mcp_stdio *connection)
{
    for (pd_list *node; (node = pd_list_shift(&connection->open));) {
        struct open_request *open = PD_CONTAINER(node, struct open_request, link);
        open->connection = NULL;
        pd_mcp_incoming_cancel(&open->incoming);
    }
    pd_mcp_lines_done(&connection->lines);
    free(connection);
}

void pd_mcp_stdio_feed(pd_mcp_stdio *connection, const void *data, size_t length)
{
    pd_mcp_lines_feed(&connection->lines, data, length);
}

size_t pd_mcp_stdio_open_count(const pd_mcp_stdio *connection)
{
    return connection->open_count;
}
