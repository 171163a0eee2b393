/* Trees from tar archives: plain, or compressed by gzip, bzip2, xz or zstd. */
#pragma once

#include "services/template-builder/context/tree.h"

struct unpacking {
    const char *scratch;
    const _Atomic bool *interrupted; /* may be NULL */
};

/* A sealed tree from all that `fd` gives, or NULL. */
tree *unpack_descriptor(const struct unpacking *how, int fd, pd_error *err);

/* The same for a file of another tree. `*inner` is NULL, with no failure, if that is no archive. */
int unpack_content(const struct unpacking *how, const tree *outer, const struct content *content,
                   tree **inner, pd_error *err);
