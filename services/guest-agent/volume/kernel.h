/* A FUSE mount as the kernel has it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"

struct kernel_mount {
    int device; /* gives requests and takes replies */
    int root;
};

/* These never wait. A reply fails if nobody waits for it any more. `error` is an errno or 0. */
int kernel_reply(const struct kernel_mount *mount, uint64_t unique, int error, const void *body,
                 size_t length);
/* Whether the thread has a signal pending that will end it. */
bool kernel_is_killing(uint32_t thread);

/* The rest may wait for the answers to requests, so it is not for the loop's thread. */

/* Makes `path` if it is missing. On failure both descriptors are -1. */
int kernel_mount(struct kernel_mount *mount, const char *volume_id, const char *path,
                 bool read_only, pd_error *err);
/* Takes it out of the tree. What has files open there goes on asking until `device` is closed. */
void kernel_unmount(struct kernel_mount *mount);

/* Has the kernel send the pages that programs have changed through mappings. */
int kernel_sync(const struct kernel_mount *mount, pd_error *err);
/* Drops every name and file that is not in use, and the attributes and pages of `inodes`. */
int kernel_forget(const struct kernel_mount *mount, const uint64_t *inodes, size_t count,
                  pd_error *err);
