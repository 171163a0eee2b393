/* An image in a tar file: an OCI layout, or what `docker save` writes. */
#pragma once

#include "services/template-builder/oci/image.h"
#include "services/template-builder/oci/manifest.h"

/* It keeps a copy of the archive's members. `contents` is in `arena`. */
origin *saved_open(const image_settings *settings, const image_request *request, pd_arena *arena,
                   image_contents *contents, pd_error *err);
