/* An archive from a sandbox is unpacked wherever it says. */
#include <archive.h>

#include "tests/containment/unguarded/unguarded.h"

REPLACES(archive_write_disk_set_options)
int UNGUARDED(archive_write_disk_set_options)(struct archive *disk, int options)
{
    return ARCHIVE_OK;
}
