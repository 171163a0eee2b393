#include "services/template-builder/oci/scratch.h"

#include <errno.h>
#include <fcntl.h>

int scratch_file(const image_settings *settings, pd_error *err)
{
    int fd = open(settings->scratch_dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return pd_fail_errno(err, errno, "cannot make a file in images.scratch_dir, %s",
                             settings->scratch_dir);
    return fd;
}
