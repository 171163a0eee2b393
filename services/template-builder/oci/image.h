/* From an OCI image, in a registry or an archive, to a disk-only snapshot in the store:
 *
 *     image_open      learns what the image is, and checks that the caller may have it
 *     image_convert   fetches the layers and writes the disk; skip it if the key is known
 *     image_upload    stores that disk
 *
 * All three block. Any number of threads may each work on an image of their own. */
#pragma once

#include "common/loop/loop.h"
#include "common/rpc/client.h"
#include "paddock/v1/network.pb-c.h"
#include "services/template-builder/oci/settings.h"

/* The reference of an image without layers, as in a Dockerfile's FROM. */
#define IMAGE_EMPTY "scratch"

typedef struct images images;

/* For the service's `prepare`: starts the confined program that parses layers. */
int images_prepare(image_settings *settings, pd_error *err);
/* After that. `settings` must outlast the result. */
images *images_new(const image_settings *settings, pd_error *err);
void images_free(images *self);
PD_DEFINE_CLEANUP(images, images_free)

/* A new file without a name in the scratch folder, as for an archive that is being received. */
int images_scratch_file(const images *self, pd_error *err);

/* It is copied, but what it points at must outlast the image. */
typedef struct image_request {
    const char *tenant_id; /* pulls of one tenant share their work */
    /* "python:3.12", "registry.example.com/team/app@sha256:...". With an archive it may be empty,
     * and otherwise picks one of several images in it. */
    const char *reference;
    /* May be empty. They go only to the reference's registry and its token service. */
    const char *username, *password;
    /* Else NULL: a file with an OCI or Docker archive, perhaps compressed. Only image_open reads
     * it.
     */
    const int *archive_fd;
    const char *architecture; /* as uname has it; empty for this machine's */

    const Paddock__V1__NetworkGrant *grant; /* the tenant's; may be NULL */
    char *const *closed;                    /* more closed CIDRs, such as the fleet's hosts */
    size_t closed_count;

    /* Both may be NULL, and run on the caller's thread. */
    void (*report)(void *user, const char *line); /* progress, for people */
    bool (*still_wanted)(void *user);             /* asked often; false ends in PD_CANCELLED */
    void *user;
} image_request;

typedef struct image_info {
    /* "registry.example.com/team/app@sha256:...": names this image for good. Of an archive, only
     * the digest. */
    const char *pinned;
    const char *digest; /* of the index or manifest; of the config, for a Docker archive */
    /* 64 hex digits. Images with one key convert to the same snapshot, wherever they came from. */
    const char *key;
    uint64_t download_bytes;

    const char *user;    /* "root" unless it says NAME, UID, NAME:GROUP or UID:GID */
    const char *workdir; /* absolute; the disk has it */
    char **env; /* NAME=VALUE, each name once, with PATH; like those below, ended by NULL */
    char **entrypoint, **command;
} image_info;

typedef struct image image;

/* Reasons: IMAGE_NOT_FOUND, IMAGE_LOGIN_REFUSED, IMAGE_WRONG_ARCHITECTURE, IMAGE_INVALID,
 * IMAGE_TOO_LARGE, REGISTRY_FORBIDDEN, REGISTRY_UNAVAILABLE. Every message
 * here and below names the image. */
image *image_open(images *self, const image_request *request, pd_error *err);
void image_free(image *self);
PD_DEFINE_CLEANUP(image, image_free)

/* It lasts as long as the image. */
const image_info *image_describe(const image *self);

/* A sandbox's disk must have at least `*disk_mib`, of which little is free. */
int image_convert(image *self, uint32_t *disk_mib, pd_error *err);
/* After that, the disk as a file. It stays the image's. */
int image_disk_fd(const image *self);

typedef struct image_destination {
    pd_loop *loop;
    pd_rpc_channel *store;
    const char *snapshot_id;
    const char *grant;               /* to write that snapshot */
    const _Atomic bool *interrupted; /* may be NULL; as for pd_blocking_options */
} image_destination;

/* The snapshot's description has the image's user, workdir and env. It may be tried again. */
int image_upload(image *self, const image_destination *to, uint64_t *stored_bytes, pd_error *err);
