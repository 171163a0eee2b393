/* Linux 6.7's way of telling which pages a process has written since the last look. Debian 12's
 * headers are older, so the numbers are here. It needs no library, so that QEMU can load it. */
#pragma once

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A userfaultfd of the calling process, whose write faults the kernel resolves by itself; or -1. */
static inline int pd_tracker_open(void)
{
    const uint64_t protect_unpopulated = 1 << 13, protect_asynchronously = 1 << 15;
    struct uffdio_api api = {UFFD_API, protect_unpopulated | protect_asynchronously};
    int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
    if (fd < 0 || ioctl(fd, UFFDIO_API, &api) == 0)
        return fd;
    close(fd);
    return -1;
}

/* The kernel's struct page_region and struct pm_scan_arg. */
typedef struct pd_scan_run {
    uint64_t start, end, categories;
} pd_scan_run;

typedef struct pd_scan {
    uint64_t size, flags, start, end, walk_end, runs, run_count, max_pages;
    uint64_t category_inverted, category_mask, category_anyof_mask, return_mask;
} pd_scan;

#define PD_PAGEMAP_SCAN _IOWR('f', 16, pd_scan)
enum { PD_SCAN_PROTECT = 1, PD_SCAN_INSIST_ON_TRACKER = 2 };
enum { PD_PAGE_IS_WRITTEN = 2 };
