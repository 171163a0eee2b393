/* An image in a registry, or in the operator's mirrors of that. */
#pragma once

#include "services/template-builder/oci/image.h"
#include "services/template-builder/oci/manifest.h"
#include "services/template-builder/oci/reference.h"
#include "services/template-builder/oci/uplink.h"

/* The first three must outlast the result. `contents` is in `arena`. */
origin *registry_open(uplink *link, const image_request *request, const reference *name,
                      pd_arena *arena, image_contents *contents, pd_error *err);
