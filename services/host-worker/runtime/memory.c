/* Two ways to find changed pages. The page map shows every page that the VMM has a private copy of,
 * which is all that it has written since it started. Where the kernel can, the pages are then
 * write-protected, and later scans find only those written since.
 *
 * Neither need see that the VMM has dropped a page which the guest reported free. That reads as in
 * the RAM file again, but the guest writes it before it cares what is there. */
#include "services/host-worker/runtime/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/vmm/tracker.h"
#include "services/host-worker/runtime/internal.h"
#include "services/host-worker/runtime/mappings.h"

#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_OF_FILE (UINT64_C(1) << 61)

enum { PAGE = 4096, ENTRIES_AT_ONCE = 8192, RUNS_AT_ONCE = 4096, MAX_MAPS = 1 << 20 };

struct vm_memory {
    const vm *machine;
    ram_mappings mappings;
    int pagemap;
    int contents;
    int tracker;       /* registered, until the pages are first protected */
    bool is_protected; /* and so the page map, in which marks look like swap, is of no use */
};

#define EACH_MAPPING(mapping, memory)                                                              \
    for (const ram_mapping *(mapping) = (memory)->mappings.each;                                   \
         (mapping) < (memory)->mappings.each + (memory)->mappings.count; (mapping)++)

static int find_mappings(vm_memory *memory, pd_error *err)
{
    const vm *machine = memory->machine;
    struct stat mount;
    if (fstatat(machine->rt->host_fd, HOST_MOUNT_DIR, &mount, 0) < 0)
        return pd_fail_errno(err, errno, "cannot find the pager's mount");
    pd_autoclose int maps = -1;
    if (helper_open(machine->rt, vm_id(machine), HANDLE_MAPS, &maps, err) < 0)
        return -1;
    pd_autobuffer pd_buffer text = {0};
    for (ssize_t count = 1; count > 0 && text.length < MAX_MAPS;) {
        count = read(maps, pd_buffer_reserve(&text, PAGE), PAGE);
        pd_buffer_commit(&text, count > 0 ? (size_t)count : 0);
    }
    return ram_mappings_parse(pd_buffer_text(&text), mount.st_dev,
                              machine->facts.shape.memory_mib * PD_MIB, &memory->mappings, err);
}

vm_memory *vm_memory_open(const vm *machine, pd_error *err)
{
    pd_auto(vm_memory) vm_memory *memory = pd_new(vm_memory);
    *memory = (vm_memory){.machine = machine, .pagemap = -1, .contents = -1, .tracker = -1};
    if (find_mappings(memory, err) < 0 ||
        helper_open(machine->rt, vm_id(machine), HANDLE_PAGEMAP, &memory->pagemap, err) < 0)
        return NULL;
    return pd_take(memory);
}

void vm_memory_free(vm_memory *memory)
{
    pd_close(&memory->pagemap);
    pd_close(&memory->contents);
    pd_close(&memory->tracker);
    free(memory);
}

/* Unregistering first clears the marks that an unfinished capture has left. It fails where
 * nothing is registered. */
static bool register_afresh(const vm_memory *memory)
{
    EACH_MAPPING(mapping, memory)
    {
        struct uffdio_register request = {{mapping->address, mapping->length},
                                          UFFDIO_REGISTER_MODE_WP};
        ioctl(memory->tracker, UFFDIO_UNREGISTER, &request.range);
        if (ioctl(memory->tracker, UFFDIO_REGISTER, &request) < 0)
            return false;
    }
    return true;
}

int vm_memory_track(vm_memory *memory, bool continuing, pd_error *err)
{
    const vm *machine = memory->machine;
    if (helper_open(machine->rt, vm_id(machine), HANDLE_MEMORY, &memory->contents, err) < 0)
        return -1;
    memory->is_protected = continuing;
    if (continuing)
        return 0;
    if (helper_open(machine->rt, vm_id(machine), HANDLE_TRACKER, &memory->tracker, err) < 0)
        return -1;
    /* A VMM that could make no tracker has another kind of descriptor in its place. */
    if (!register_afresh(memory))
        pd_close(&memory->tracker);
    return 0;
}

bool vm_memory_is_tracked(const vm_memory *memory)
{
    return memory->is_protected || memory->tracker >= 0;
}

static bool is_present(uint64_t entry)
{
    return entry & PAGE_PRESENT;
}

static bool is_private_copy(uint64_t entry)
{
    return (entry & (PAGE_PRESENT | PAGE_SWAPPED)) && !(entry & PAGE_OF_FILE);
}

static int read_page_map(const vm_memory *memory, bool (*wanted)(uint64_t entry),
                         pd_buffer *extents, pd_error *err)
{
    pd_autofree uint64_t *entries = pd_alloc_array(ENTRIES_AT_ONCE, sizeof *entries);
    EACH_MAPPING(mapping, memory)
    {
        for (uint64_t at = 0; at < mapping->length; at += (uint64_t)ENTRIES_AT_ONCE * PAGE) {
            size_t count = PD_MIN((mapping->length - at) / PAGE, (uint64_t)ENTRIES_AT_ONCE);
            off_t position = (off_t)((mapping->address + at) / PAGE * sizeof *entries);
            ssize_t size = (ssize_t)(count * sizeof *entries);
            if (pread(memory->pagemap, entries, size, position) != size)
                return pd_fail(err, PD_UNAVAILABLE, "cannot read the VMM's page map");
            for (size_t i = 0; i < count; i++)
                if (wanted(entries[i]))
                    extents_add(extents, mapping->offset + at + i * PAGE, PAGE);
        }
    }
    return 0;
}

/* Asking for more than the one category would take the kernel off its fast path. */
static int scan_written(const vm_memory *memory, uint64_t flags, pd_buffer *extents, pd_error *err)
{
    pd_autofree pd_scan_run *runs = pd_alloc_array(RUNS_AT_ONCE, sizeof *runs);
    EACH_MAPPING(mapping, memory)
    {
        pd_scan scan = {.size = sizeof scan,
                        .flags = flags | PD_SCAN_INSIST_ON_TRACKER,
                        .start = mapping->address,
                        .end = mapping->address + mapping->length,
                        .runs = (uintptr_t)runs,
                        .run_count = RUNS_AT_ONCE,
                        .category_mask = PD_PAGE_IS_WRITTEN,
                        .return_mask = PD_PAGE_IS_WRITTEN};
        /* Only a short list says that the scan is done: walk_end may fall short even then. */
        for (int count = RUNS_AT_ONCE; count == RUNS_AT_ONCE && scan.start < scan.end;) {
            if ((count = ioctl(memory->pagemap, PD_PAGEMAP_SCAN, &scan)) < 0)
                return pd_fail_errno(err, errno, "cannot scan the VM's memory");
            for (int i = 0; i < count; i++)
                extents_add(extents, mapping->offset + runs[i].start - mapping->address,
                            runs[i].end - runs[i].start);
            scan.start = count ? runs[count - 1].end : scan.end;
        }
    }
    return 0;
}

int vm_memory_peek(vm_memory *memory, pd_buffer *changed, pd_error *err)
{
    return memory->is_protected ? scan_written(memory, 0, changed, err)
                                : read_page_map(memory, is_private_copy, changed, err);
}

int vm_memory_take(vm_memory *memory, pd_buffer *changed, pd_error *err)
{
    if (memory->is_protected)
        return scan_written(memory, PD_SCAN_PROTECT, changed, err);
    if (read_page_map(memory, is_private_copy, changed, err) < 0)
        return -1;
    if (memory->tracker < 0)
        return 0;
    EACH_MAPPING(mapping, memory)
    {
        struct uffdio_writeprotect request = {{mapping->address, mapping->length},
                                              UFFDIO_WRITEPROTECT_MODE_WP};
        if (ioctl(memory->tracker, UFFDIO_WRITEPROTECT, &request) < 0)
            return pd_fail_errno(err, errno, "cannot write-protect the VM's memory");
    }
    memory->is_protected = true;
    return 0;
}

int vm_memory_touched(vm_memory *memory, pd_buffer *touched, pd_error *err)
{
    return read_page_map(memory, is_present, touched, err);
}

int vm_memory_read(const vm_memory *memory, pager_extent extent, uint8_t *out, pd_error *err)
{
    EACH_MAPPING(mapping, memory)
    {
        uint64_t start = PD_MAX(extent.offset, mapping->offset);
        uint64_t end = PD_MIN(extent.offset + extent.length, mapping->offset + mapping->length);
        if (start < end &&
            pread(memory->contents, out + (start - extent.offset), end - start,
                  (off_t)(mapping->address + start - mapping->offset)) != (ssize_t)(end - start))
            return pd_fail(err, PD_UNAVAILABLE, "cannot read the VM's memory");
    }
    return 0;
}
