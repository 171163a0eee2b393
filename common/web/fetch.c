#include "common/web/fetch.h"

#include <string.h>

#include "common/base/text.h"

enum { CONNECT_TIMEOUT_MS = 10000 };

PD_DEFINE_CLEANUP(CURL, curl_easy_cleanup)

typedef struct transfer {
    const pd_fetch_request *request;
    pd_fetch_reply *reply;
    pd_error refusal; /* a callback's */
} transfer;

static int note_sending(void *user, char *remote, char *local, int remote_port, int local_port)
{
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    transfer *self = user;
    self->reply->sent = true;
    return CURL_PREREQFUNC_OK;
}

/* An empty line ends each head: first those of interim responses, and last any trailers. */
static size_t take_line(char *line, size_t size, size_t count, void *user)
{
    transfer *self = user;
    const pd_fetch_request *request = self->request;
    long status = 0;
    curl_easy_getinfo(self->reply->handle, CURLINFO_RESPONSE_CODE, &status);
    if (self->reply->status || status < 200 || !count || (*line != '\r' && *line != '\n'))
        return size * count;
    self->reply->status = status;
    if (request->head && request->head(request->user, self->reply, &self->refusal) < 0)
        return CURL_WRITEFUNC_ERROR;
    return request->sink ? size * count : CURL_WRITEFUNC_ERROR;
}

static size_t take_body(char *data, size_t size, size_t count, void *user)
{
    transfer *self = user;
    const pd_fetch_request *request = self->request;
    if (!request->sink || request->sink(request->user, data, size * count, &self->refusal) < 0)
        return CURL_WRITEFUNC_ERROR;
    return size * count;
}

static int check_wanted(void *user, curl_off_t down_total, curl_off_t down, curl_off_t up_total,
                        curl_off_t up)
{
    (void)down_total, (void)down, (void)up_total, (void)up;
    const pd_fetch_request *request = user;
    return request->still_wanted && !request->still_wanted(request->user);
}

static void set_callbacks(CURL *handle, transfer *self)
{
    curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, note_sending);
    curl_easy_setopt(handle, CURLOPT_PREREQDATA, self);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, take_line);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, self);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, self);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, check_wanted);
    curl_easy_setopt(handle, CURLOPT_XFERINFODATA, self->request);
}

/* The caller frees the result after the transfer. */
static pd_curl_list *set_request(CURL *handle, const pd_fetch_request *request)
{
    pd_curl_list *headers = NULL;
    /* curl would send the request again after a 417. */
    pd_curl_list_add(&headers, "Expect:", "");
    for (const char *const *line = request->headers; line && *line; line++)
        pd_curl_list_add(&headers, "", *line);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->body) {
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request->body);
    }
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);
    return headers;
}

static int try_address(pd_web *web, transfer *self, uint32_t address, pd_error *err)
{
    const pd_fetch_request *request = self->request;
    pd_autoarena pd_arena arena = {0};
    char details[CURL_ERROR_SIZE] = "";
    pd_auto(CURL) CURL *handle = self->reply->handle = curl_easy_init();
    pd_assert(handle);
    pd_auto(pd_curl_list) pd_curl_list *route =
        pd_web_aim(web, handle, &request->url, address, pd_web_cas(web, &arena));
    pd_auto(pd_curl_list) pd_curl_list *headers = set_request(handle, request);
    set_callbacks(handle, self);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, details);

    CURLcode result = curl_easy_perform(handle);
    curl_easy_reset(pd_take(self->reply->handle));
    if (self->refusal.code)
        return pd_fail_with(err, &self->refusal);
    if (self->reply->status && (result == CURLE_OK || !request->sink))
        return 0;
    return pd_curl_fail(&request->url, result == CURLE_OK ? CURLE_GOT_NOTHING : result, details,
                        err);
}

int pd_fetch(pd_web *web, const pd_fetch_request *request, pd_fetch_reply *reply, pd_error *err)
{
    *reply = (pd_fetch_reply){0};
    for (const char *const *line = request->headers; line && *line; line++)
        if (strpbrk(*line, "\r\n"))
            return pd_fail(err, PD_INVALID_ARGUMENT, "a header holds a line break");
    pd_reach_addresses addresses;
    if (pd_reach_resolve(request->reach, &request->url, &addresses, err) < 0)
        return -1;
    transfer progress = {request, reply};
    pd_error cause = {0};
    for (size_t i = 0; i < addresses.count; i++) {
        if (try_address(web, &progress, addresses.items[i], &cause) == 0)
            return 0;
        if (reply->sent || cause.code != PD_UNAVAILABLE)
            break;
    }
    return pd_fail_with(err, &cause);
}
