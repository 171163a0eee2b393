/* Where an image's parts come from: a registry or an archive. */
#pragma once

#include "common/base/buffer.h"
#include "services/template-builder/disk/digest.h"
#include "services/template-builder/disk/limits.h"

/* An index, a manifest or a config. */
#define IMAGE_MAX_DOCUMENT (4 * PD_MIB)
#define IMAGE_MAX_LAYERS 256

typedef struct descriptor {
    digest digest;
    uint64_t size;
    const char *member; /* in a Docker archive, which has no digests for them, a layer's name */
} descriptor;

typedef struct origin origin;

/* What these return has the descriptor's size and digest. */
struct origin {
    int (*read_manifest)(origin *self, const descriptor *wanted, pd_buffer *out, pd_error *err);
    int (*read_config)(origin *self, const descriptor *wanted, pd_buffer *out, pd_error *err);
    /* The caller closes the span's file. */
    int (*open_layer)(origin *self, const descriptor *wanted, file_span *layer, pd_error *err);
    void (*free)(origin *self);
};

static inline int descriptor_check(const descriptor *wanted, digest found, uint64_t size,
                                   pd_error *err)
{
    if (size != wanted->size || !digest_equal(&found, &wanted->digest))
        return image_invalid(err, "%s does not match its digest and size: %ju bytes came, with %s",
                             wanted->digest.text, (uintmax_t)size, found.text);
    return 0;
}
