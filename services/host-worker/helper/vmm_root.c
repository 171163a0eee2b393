#include "services/host-worker/helper/vmm_root.h"

#include <sys/stat.h>

#include "common/base/memory.h"

static int show_images(const char *images_dir, pd_error *err)
{
    static const char *const names[] = {MACHINE_KERNEL, MACHINE_INITRAMFS, MACHINE_MODULES};
    for (size_t i = 0; i < PD_COUNT(names); i++) {
        pd_autofree char *source = pd_format("%s/%s", images_dir, names[i]);
        pd_autofree char *target = pd_format(VMM_ROOT_IMAGES "/%s", names[i]);
        struct stat image;
        if (stat(source, &image) == 0 && !(image.st_mode & S_IROTH))
            return pd_fail(err, PD_FAILED_PRECONDITION, "VMMs cannot read %s; chmod a+r it",
                           source);
        if (pd_root_show(source, target, err) < 0)
            return -1;
    }
    return 0;
}

struct filling {
    const launch_host *host;
    const launcher *how;
    const pd_root_files *files;
};

static int fill_root(const void *user, pd_error *err)
{
    const struct filling *with = user;
    if (show_images(with->host->images_dir, err) < 0 || pd_root_show_all(with->files, err) < 0)
        return -1;
    return with->how->fill_root(with->host, err);
}

int vmm_root_make(const launch_host *host, const launcher *how, const pd_root_files *files,
                  int *namespace_fd, pd_error *err)
{
    return pd_root_make(host->scratch_dir, fill_root, &(struct filling){host, how, files},
                        namespace_fd, err);
}
