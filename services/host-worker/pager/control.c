#include "services/host-worker/pager/control.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "services/host-worker/pager/transfer.h"

enum { MAX_CONNECTIONS = 256, REQUEST_WAIT_SECONDS = 30, SHORTAGE_PAUSE_MS = 100 };

typedef struct connection {
    int fd;
    store *files;
    waiting *waiters;
    sem_t *vacancies;
    pager_request request;
    pager_reply reply;
} connection;

static bool list_entry(void *context, const pager_entry *entry, uint64_t node)
{
    (void)node;
    connection *self = context;
    if (strcmp(entry->id, self->request.id) > 0)
        self->reply.entries[self->reply.count++] = *entry;
    return self->reply.count < PAGER_PAGE_ENTRIES;
}

static int read_usage(connection *self, pd_error *err)
{
    volume *found = store_require(self->files, self->request.id, err);
    if (!found)
        return -1;
    self->reply.usage = volume_usage(found);
    store_release(self->files, found);
    return 0;
}

static int supply(connection *self, int parcel, pd_error *err)
{
    int result = transfer_in(self->files, &self->request, parcel, err);
    waiting_recheck(self->waiters);
    return result;
}

static int refuse(const connection *self)
{
    pager_fetch fetch = {.extent = {self->request.offset, self->request.size}};
    memcpy(fetch.image_id, self->request.id, PAGER_ID_SIZE);
    waiting_refuse(self->waiters, &fetch);
    return 0;
}

static int perform(connection *self, pd_error *err)
{
    pd_autoclose int fd = -1;
    if (pager_request_receive(self->fd, &self->request, &fd, err) < 0)
        return -1;
    const pager_request *request = &self->request;
    store_claim claim = {request->id, request->token};
    const char *base_id = pd_text_empty(request->source) ? NULL : request->source;
    switch (request->operation) {
    case PAGER_IMPORT:
        return store_import(self->files, claim, fd, err);
    case PAGER_CREATE:
        return store_create(self->files, claim, base_id, request->size, request->owner, err);
    case PAGER_SEAL:
        return store_seal(self->files, claim, request->source, request->durable, err);
    case PAGER_REMOVE:
        return store_remove(self->files, request->id, err);
    case PAGER_LIST:
        store_each(self->files, list_entry, self);
        return 0;
    case PAGER_ATTACH:
        return store_attach(self->files, claim, request->size, err);
    case PAGER_NEXT_FETCH:
        return waiting_next_fetch(self->waiters, request->wait_ms, &self->reply.fetch, err);
    case PAGER_REFUSE:
        return refuse(self);
    case PAGER_USAGE:
        return read_usage(self, err);
    case PAGER_SUPPLY:
        return supply(self, fd, err);
    case PAGER_WRITE:
        return transfer_in(self->files, request, fd, err);
    case PAGER_CHANGES:
    case PAGER_MISSING:
        return transfer_out(self->files, request, fd, err);
    default:
        return pd_fail(err, PD_UNIMPLEMENTED, "the pager has no operation %u", request->operation);
    }
}

static void *answer(void *context)
{
    pd_autofree connection *self = context;
    struct timeval timeout = {.tv_sec = REQUEST_WAIT_SECONDS};
    setsockopt(self->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    pd_error err;
    if (perform(self, &err) < 0)
        self->reply.error = err;
    send(self->fd, &self->reply, pager_reply_size(self->reply.count), MSG_NOSIGNAL);
    pd_close(&self->fd);
    sem_post(self->vacancies);
    return NULL;
}

static int accept_next(int listener, int *fd, pd_error *err)
{
    while ((*fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) < 0) {
        if (errno == EBADF || errno == EINVAL || errno == ENOTSOCK)
            return pd_fail_errno(err, errno, "cannot accept on the control socket");
        pd_log_warn("cannot accept on the control socket for now: %m");
        pd_sleep_ms(SHORTAGE_PAUSE_MS);
    }
    return 0;
}

int control_serve(int listener, store *files, waiting *waiters, pd_error *err)
{
    static sem_t vacancies; /* static, because threads may outlive a return */
    sem_init(&vacancies, 0, MAX_CONNECTIONS);
    for (;;) {
        int fd;
        TEMP_FAILURE_RETRY(sem_wait(&vacancies));
        if (accept_next(listener, &fd, err) < 0)
            return -1;
        connection *self = pd_new(connection);
        *self = (connection){fd, files, waiters, &vacancies};
        pthread_t thread;
        if (pthread_create(&thread, NULL, answer, self) == 0)
            pthread_detach(thread);
        else
            answer(self);
    }
}
