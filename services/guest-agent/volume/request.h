/* One thing that a mount waits for. */
#pragma once

#include "services/guest-agent/volume/state.h"

enum request_kind {
    REQUEST_PLAIN,   /* the kernel's, for the host to answer */
    REQUEST_WRITES,  /* writes to one file, which the kernel has been told are done */
    REQUEST_SYNC,    /* a close or an fsync, answered here once the file's writes are stored */
    REQUEST_ATTACH,  /* the store is to know of this generation */
    REQUEST_RELEASE, /* and of a kept file that nothing has open */
};

struct request {
    pd_list link;
    struct mount *mount;
    enum request_kind kind;
    struct fuse_in_header header; /* of the first in `fuse`; without one, only `nodeid` counts */
    pd_buffer fuse;
    bool awaited;     /* the kernel is owed a reply */
    bool interrupted; /* its thread has a signal */
    bool fresh;       /* for an attach */

    /* For writes. */
    size_t write_count;
    size_t last_write; /* where in `fuse` */
    bool sealed;       /* no more are added */

    /* From the first time that it is sent. */
    uint64_t sequence, id;
    uint32_t slot;
    bool sent; /* on the current call */
};

static inline struct request *request_at(pd_list *node)
{
    return PD_CONTAINER(node, struct request, link);
}

/* The arguments that follow a header. */
static inline const void *arguments_of(const struct fuse_in_header *header)
{
    return header + 1;
}

bool opcode_changes(uint32_t opcode);
/* Whether the kernel sends it for pages that were changed through a mapping. */
bool is_mapped_write(const struct fuse_in_header *header);

/* Appends one to `list`. `header` is NULL, or the start of a whole request, which is copied. */
struct request *request_new(struct mount *mount, pd_list *list, enum request_kind kind,
                            const struct fuse_in_header *header);
const struct fuse_in_header *request_whole(const struct request *request);

/* Adds a write to those of `request`, unless it has no room. */
bool request_add_write(struct request *request, const struct fuse_in_header *header);

/* Replies, unless that has been done, and returns whether the kernel took it. */
bool request_reply(struct request *request, int error, const void *body, size_t length);
/* Replies with `error` if that is due, or reports it to the file's writers, and frees it. */
void request_finish(struct request *request, int error);
