/* Asks a host's pager to make, seal and remove the files below its mount. Link `pager_client`.
 *
 * A file is an image, which never changes, or is writable. Both kinds share one space of ids, and
 * appear as <mount>/<id>. An id is 1 to 63 lower-case letters, digits and hyphens.
 *
 * Calls block, and any number may run at once. A call that meets a restart of the pager is sent
 * again and takes effect once. An id that is taken gives PD_ALREADY_EXISTS, a missing one
 * PD_NOT_FOUND, a full disk PD_RESOURCE_EXHAUSTED, and a pager that stays away PD_UNAVAILABLE. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/base/memory.h"

#define PAGER_ID_SIZE 64

typedef struct pager_client pager_client;

typedef struct pager_entry {
    char id[PAGER_ID_SIZE];
    uint64_t size;
    uint32_t owner;  /* of a writable file */
    uint32_t sealed; /* 1 for an image */
} pager_entry;

/* Does not connect yet. Each call waits up to `wait_ms` for a pager that is away. */
pager_client *pager_client_new(const char *socket_path, int64_t wait_ms);
void pager_client_free(pager_client *client);
PD_DEFINE_CLEANUP(pager_client, pager_client_free)

/* Makes a durable image of the regular file open at `fd`, which must not be below the mount.
 * The data is copied once: while anything made from an earlier import of the same, unchanged file
 * is left, another import shares that copy and is quick.
 *
 * An image has mode 0444 and one inode, so all who map it share its page cache. For that reason
 * nobody, not even root, can open it for writing. */
int pager_import(pager_client *client, const char *image_id, int fd, pd_error *err);

/* Makes a writable file of `size` bytes that starts as the image `base_id` followed by zeros, or
 * as all zeros if `base_id` is NULL. Its size never changes. It has mode 0600 and belongs to
 * `owner`; root may chown it later. Nothing is copied or synced. */
int pager_create(pager_client *client, const char *id, const char *base_id, uint64_t size,
                 uid_t owner, pd_error *err);

/* Makes an image of what the writable file `id` holds now. The file stays writable, and nothing
 * is copied. With `durable`, the image survives a power cut.
 *
 * The image has every write() that has returned. Stores through a shared mapping are in it only
 * after an msync, an fsync of the file by any process, or the end of the mapping. */
int pager_seal(pager_client *client, const char *id, const char *image_id, bool durable,
               pd_error *err);

/* Frees the id at once. Files made from this one are not affected, and whoever has it open or
 * mapped goes on using it. A missing id is no error. */
int pager_remove(pager_client *client, const char *id, pd_error *err);

/* Every file, in order of id. The caller frees `*entries`. */
int pager_list(pager_client *client, pager_entry **entries, size_t *count, pd_error *err);
