/* The control socket's messages. A connection carries one request and one reply. Both ends are on
 * one host, so numbers are in its byte order. */
#pragma once

#include <stddef.h>

#include "services/host-worker/pager/client/client.h"

enum { PAGER_PROTOCOL_VERSION = 1, PAGER_PAGE_ENTRIES = 256 };

typedef enum pager_operation {
    PAGER_IMPORT = 1, /* comes with a descriptor */
    PAGER_CREATE,
    PAGER_SEAL,
    PAGER_REMOVE,
    PAGER_LIST, /* the files that sort after `id` */
} pager_operation;

typedef struct pager_request {
    uint32_t version;
    uint32_t operation;
    uint64_t token; /* random, and the same when the request is sent again */
    uint64_t size;
    uint32_t owner;
    uint32_t durable;
    char id[PAGER_ID_SIZE];     /* the file to make or remove */
    char source[PAGER_ID_SIZE]; /* the file to make it from */
} pager_request;

/* Only the first `count` entries are sent. */
typedef struct pager_reply {
    pd_error error;
    uint32_t count;
    pager_entry entries[PAGER_PAGE_ENTRIES];
} pager_reply;

static inline size_t pager_reply_size(size_t count)
{
    return offsetof(pager_reply, entries) + count * sizeof(pager_entry);
}

/* `fd` travels with the request, and is -1 where there is none. The receiver closes its copy. */
int pager_request_send(int connection, const pager_request *request, int fd, pd_error *err);
int pager_request_receive(int connection, pager_request *request, int *fd, pd_error *err);
