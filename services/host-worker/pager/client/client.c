#include "services/host-worker/pager/client/client.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "services/host-worker/pager/client/call.h"

enum {
    RETRY_PAUSE_MS = 20,
    /* Added to the wait of calls that copy or sync a whole disk. */
    BULK_WORK_MS = 10 * 60 * 1000,
};

struct pager_client {
    char *socket_path;
    int64_t wait_ms;
};

pager_client *pager_client_new(const char *socket_path, int64_t wait_ms)
{
    pager_client *client = pd_new(pager_client);
    *client = (pager_client){pd_strdup(socket_path), wait_ms};
    return client;
}

void pager_client_free(pager_client *client)
{
    if (!client)
        return;
    free(client->socket_path);
    free(client);
}

static int connect_to(const pager_client *client, int64_t timeout_ms, int *out, pd_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!pd_text_copy(address.sun_path, sizeof address.sun_path, client->socket_path))
        return pd_fail(err, PD_INVALID_ARGUMENT, "the socket path %s is longer than %zu bytes",
                       client->socket_path, sizeof address.sun_path - 1);
    struct timeval timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000};
    pd_autoclose int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) < 0)
        return pd_fail_errno(err, errno, "cannot make a socket");
    if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof address)) < 0)
        return pd_fail(err, errno == EACCES ? PD_PERMISSION_DENIED : PD_UNAVAILABLE,
                       "cannot reach the pager at %s: %m", client->socket_path);
    *out = pd_take_fd(&fd);
    return 0;
}

/* PD_UNAVAILABLE says that another attempt may work. */
static int attempt(const pager_client *client, const pager_request *request, int fd,
                   pager_reply *reply, pd_error *err)
{
    int64_t timeout_ms = PD_MAX(client->wait_ms, 1) + request->wait_ms;
    pd_autoclose int connection = -1;
    if (connect_to(client, timeout_ms, &connection, err) < 0 ||
        pager_request_send(connection, request, fd, err) < 0)
        return -1;
    ssize_t size = TEMP_FAILURE_RETRY(recv(connection, reply, sizeof *reply, 0));
    if (size <= 0)
        return pd_fail(err, PD_UNAVAILABLE, "the pager at %s did not answer: see the helper's log",
                       client->socket_path);
    if ((size_t)size < pager_reply_size(0) || (size_t)size != pager_reply_size(reply->count))
        return pd_fail(err, PD_INTERNAL, "the pager's answer is malformed");
    return 0;
}

int pager_call(const pager_client *client, pager_request request, int fd, pager_reply *reply,
               pd_error *err)
{
    request.version = PAGER_PROTOCOL_VERSION;
    pd_random_bytes(&request.token, sizeof request.token);
    int64_t deadline = pd_monotonic_ms() + client->wait_ms;
    pd_error cause;
    while (attempt(client, &request, fd, reply, &cause) < 0) {
        if (cause.code != PD_UNAVAILABLE || pd_monotonic_ms() >= deadline)
            return pd_fail_with(err, &cause);
        pd_sleep_ms(RETRY_PAUSE_MS);
    }
    return reply->error.code == PD_OK ? 0 : pd_fail_with(err, &reply->error);
}

int pager_put_id(char out[PAGER_ID_SIZE], const char *id, pd_error *err)
{
    if (!pd_text_is_name(id, PAGER_ID_SIZE - 1))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%s' is not 1 to %d lower-case letters, digits and hyphens", id,
                       PAGER_ID_SIZE - 1);
    pd_text_copy(out, PAGER_ID_SIZE, id);
    return 0;
}

int pager_call_on(const pager_client *client, pager_request request, const char *id,
                  const char *source, int fd, pd_error *err)
{
    pager_reply reply;
    if (pager_put_id(request.id, id, err) < 0 ||
        (source && pager_put_id(request.source, source, err) < 0))
        return -1;
    return pager_call(client, request, fd, &reply, err);
}

int pager_import(pager_client *client, const char *image_id, int fd, pd_error *err)
{
    pager_request request = {.operation = PAGER_IMPORT, .wait_ms = BULK_WORK_MS};
    return pager_call_on(client, request, image_id, NULL, fd, err);
}

int pager_create(pager_client *client, const char *id, const char *base_id, uint64_t size,
                 uid_t owner, pd_error *err)
{
    pager_request request = {.operation = PAGER_CREATE, .size = size, .owner = owner};
    return pager_call_on(client, request, id, base_id, -1, err);
}

int pager_seal(pager_client *client, const char *id, const char *image_id, bool durable,
               pd_error *err)
{
    pager_request request = {
        .operation = PAGER_SEAL, .durable = durable, .wait_ms = durable ? BULK_WORK_MS : 0};
    return pager_call_on(client, request, image_id, id, -1, err);
}

int pager_remove(pager_client *client, const char *id, pd_error *err)
{
    return pager_call_on(client, (pager_request){.operation = PAGER_REMOVE}, id, NULL, -1, err);
}

int pager_list(pager_client *client, pager_entry **entries, size_t *count, pd_error *err)
{
    pd_autofree pager_entry *all = NULL;
    size_t total = 0;
    pager_request request = {.operation = PAGER_LIST};
    pager_reply reply;
    do {
        if (total > 0)
            memcpy(request.id, all[total - 1].id, sizeof request.id);
        if (pager_call(client, request, -1, &reply, err) < 0)
            return -1;
        all = pd_resize(all, total + PAGER_PAGE_ENTRIES, sizeof *all);
        memcpy(all + total, reply.entries, reply.count * sizeof *all);
        total += reply.count;
    } while (reply.count == PAGER_PAGE_ENTRIES);
    *entries = pd_take(all);
    *count = total;
    return 0;
}
