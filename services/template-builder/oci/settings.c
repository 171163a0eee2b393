#include "services/template-builder/oci/settings.h"

#include "services/template-builder/oci/reference.h"

#define AT(member) offsetof(image_settings, member)

const pd_option image_options[] = {
    {"registry.default", PD_OPTION_TEXT, AT(default_registry),
     "The registry of names that have none: HOST[:PORT], or hub for Docker Hub.", REGISTRY_HUB,
     .required = true},
    {"registry.mirrors", PD_OPTION_TEXT, AT(mirrors),
     "What to try before a registry, as a list of REGISTRY=URL."},
    {"registry.plain_http", PD_OPTION_TEXT, AT(plain_http),
     "The servers that are spoken to without TLS, as a list of HOST[:PORT]."},
    {"registry.timeout", PD_OPTION_DURATION, AT(timeout_ms),
     "How long connecting may take, and a download may stay under 1 KiB/s.", "30s", .min = 1000},
    PD_WEB_OPTIONS(AT(web)),
    {"images.scratch_dir", PD_OPTION_TEXT, AT(scratch_dir),
     "A folder on a disk, for images while they are converted.", "/var/tmp", .required = true},
    {"images.max_size", PD_OPTION_MEBIBYTES, AT(max_size_mib),
     "The most that an image's layers may hold, unpacked.", "32G", .min = 1,
     .max = DISK_MAX_SIZE_MIB},
    {"images.max_entries", PD_OPTION_NUMBER, AT(max_entries),
     "The most files, folders and links that they may hold.", "2000000", .min = 1,
     .max = DISK_MAX_ENTRIES},
    {"images.layer_cache_size", PD_OPTION_MEBIBYTES, AT(cache_mib),
     "How much of the layers that it has just downloaded it keeps in images.scratch_dir.", "10G"},
    {0},
};
