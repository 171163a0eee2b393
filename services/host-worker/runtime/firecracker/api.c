#include "services/host-worker/runtime/firecracker/api.h"

#include <ctype.h>
#include <llhttp.h>

#include "common/base/text.h"
#include "common/json/json.h"
#include "services/host-worker/launch/firecracker.h"

enum { RETRY_MS = 1, MAX_FAULT = 600 };

typedef struct answer {
    int status; /* 0 until the answer is whole */
    pd_buffer body;
} answer;

static void answer_done(answer *got)
{
    pd_buffer_done(&got->body);
}

int firecracker_api_open(firecracker_api *api, const vmm_link *link, pd_error *err)
{
    *api = (firecracker_api){.link = link, .fd = -1};
    pd_error cause;
    while (link_connect(link, JAIL_API_SOCKET, &api->fd, &cause) < 0) {
        if (cause.code != PD_NOT_FOUND)
            return pd_fail_with(err, &cause);
        if (link_pause(link, RETRY_MS, err) < 0)
            return pd_wrap(err, "waiting for Firecracker's API");
    }
    return 0;
}

void firecracker_api_done(firecracker_api *api)
{
    pd_close(&api->fd);
}

/* `body` may be NULL. */
static int send_request(const firecracker_api *api, const char *method, const char *path,
                        const json_t *body, pd_error *err)
{
    pd_autobuffer pd_buffer request = {0};
    pd_autobuffer pd_buffer text = {0};
    pd_buffer_printf(&request, "%s %s HTTP/1.1\r\nHost: localhost\r\n", method, path);
    if (body) {
        pd_json_print(body, 0, &text);
        pd_buffer_printf(&request, "Content-Type: application/json\r\nContent-Length: %zu\r\n",
                         text.length);
    }
    pd_buffer_printf(&request, "\r\n%s", pd_buffer_text(&text));
    return link_send(api->link, api->fd, request.data, request.length, -1, err);
}

static int on_body(llhttp_t *parser, const char *data, size_t length)
{
    answer *got = parser->data;
    pd_buffer_append(&got->body, data, length);
    return HPE_OK;
}

static int on_complete(llhttp_t *parser)
{
    answer *got = parser->data;
    got->status = llhttp_get_status_code(parser);
    return HPE_PAUSED;
}

static int receive_answer(const firecracker_api *api, answer *got, pd_error *err)
{
    static const llhttp_settings_t settings = {.on_body = on_body,
                                               .on_message_complete = on_complete};
    llhttp_t parser;
    llhttp_init(&parser, HTTP_RESPONSE, &settings);
    parser.data = got;

    pd_autobuffer pd_buffer in = {0};
    llhttp_errno_t result = HPE_OK;
    while (result == HPE_OK) {
        size_t parsed = in.length;
        if (link_receive(api->link, api->fd, &in, FIRECRACKER_MAX_ANSWER, err) < 0)
            return -1;
        result = llhttp_execute(&parser, (const char *)in.data + parsed, in.length - parsed);
    }
    if (result != HPE_PAUSED)
        return pd_fail(err, PD_INTERNAL, "its answer is not HTTP (%s)", llhttp_errno_name(result));
    return 0;
}

static int parse_body(answer *got, json_t **document, pd_error *err)
{
    if (pd_json_parse(pd_buffer_text(&got->body), got->body.length, document, NULL) < 0)
        return pd_fail(err, PD_INTERNAL, "its answer is not JSON");
    return 0;
}

static int fail_with_fault(answer *got, pd_error *err)
{
    pd_auto(json_t) json_t *document = NULL;
    const char *fault = NULL;
    if (parse_body(got, &document, NULL) == 0)
        fault = json_string_value(json_object_get(document, "fault_message"));
    if (!fault)
        return pd_fail(err, PD_INTERNAL, "it answered with status %d", got->status);

    /* These words end up in logs and terminals. */
    char shown[MAX_FAULT];
    pd_text_copy(shown, sizeof shown, fault);
    for (char *at = shown; *at; at++) {
        if (!isprint((unsigned char)*at))
            *at = '?';
    }
    return pd_fail(err, PD_INTERNAL, "%s", shown);
}

static int await_status(const firecracker_api *api, int status, answer *got, pd_error *err)
{
    if (receive_answer(api, got, err) < 0)
        return -1;
    return got->status == status ? 0 : fail_with_fault(got, err);
}

int firecracker_api_call(const firecracker_api *api, const char *method, const char *path,
                         json_t *body, pd_error *err)
{
    pd_auto(json_t) json_t *owned = body;
    pd_cleanup(answer_done) answer got = {0};
    pd_assert(owned);
    if (send_request(api, method, path, owned, err) < 0 ||
        await_status(api, HTTP_STATUS_NO_CONTENT, &got, err) < 0)
        return pd_wrap(err, "Firecracker failed at %s %s", method, path);
    return 0;
}

int firecracker_api_get(const firecracker_api *api, const char *path, json_t **document,
                        pd_error *err)
{
    pd_cleanup(answer_done) answer got = {0};
    if (send_request(api, "GET", path, NULL, err) < 0 ||
        await_status(api, HTTP_STATUS_OK, &got, err) < 0 || parse_body(&got, document, err) < 0)
        return pd_wrap(err, "Firecracker failed at GET %s", path);
    return 0;
}
