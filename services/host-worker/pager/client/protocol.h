/* The control socket's messages. A connection carries one request and one reply. Both ends are on
 * one host, so numbers are in its byte order. */
#pragma once

#include <stddef.h>

#include "services/host-worker/pager/client/remote.h"

enum { PAGER_PROTOCOL_VERSION = 1, PAGER_PAGE_ENTRIES = 256 };

typedef enum pager_operation {
    PAGER_IMPORT = 1, /* comes with a descriptor */
    PAGER_CREATE,
    PAGER_SEAL,
    PAGER_REMOVE,
    PAGER_LIST, /* the files that sort after `id` */
    PAGER_ATTACH,
    PAGER_NEXT_FETCH,
    PAGER_REFUSE,
    PAGER_USAGE,
    /* These come with a memfd: `size` pager_packed_pieces, then the data of those that have any. */
    PAGER_SUPPLY,
    PAGER_WRITE,
    /* These come with a memfd that the pager fills with pager_extents. */
    PAGER_CHANGES,
    PAGER_MISSING,
} pager_operation;

typedef struct pager_packed_piece {
    pager_extent extent;
    uint64_t has_data;
} pager_packed_piece;

typedef struct pager_request {
    uint32_t version;
    uint32_t operation;
    uint64_t token; /* random, and the same when the request is sent again */
    uint64_t offset;
    uint64_t size;
    uint64_t wait_ms; /* how long the pager may take beyond the usual */
    uint32_t owner;
    uint32_t durable;
    char id[PAGER_ID_SIZE];     /* the file to make or use */
    char source[PAGER_ID_SIZE]; /* the file to make it from, or compare it with */
} pager_request;

/* Only the first `count` entries are sent. */
typedef struct pager_reply {
    pd_error error;
    pager_fetch fetch;
    pager_usage usage;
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
