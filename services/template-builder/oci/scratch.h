#pragma once

#include "services/template-builder/oci/settings.h"

/* A file without a name, so that no crash leaves it behind. */
int scratch_file(const image_settings *settings, pd_error *err);
