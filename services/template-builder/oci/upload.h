#pragma once

#include "services/template-builder/oci/image.h"

/* Stores a sparse file as a snapshot's disk, with the image's defaults. */
int upload_disk(file_span file, const image_info *info, const image_request *request,
                const image_destination *to, uint64_t *stored_bytes, pd_error *err);
