#include "services/host-worker/runtime/stash.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE = 4096, MAX_PIECES = STASH_SIZE / PAGE };

struct stash {
    pager_client *pager;
    file_id target;
    uint8_t *bytes;
    size_t used;
    size_t count;
    pager_piece pieces[MAX_PIECES];
};

stash *stash_new(pager_client *pager, file_id target, pd_error *err)
{
    void *bytes =
        mmap(NULL, STASH_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED) {
        pd_error_set_errno(err, errno, "cannot make room for the VM's changed memory");
        return NULL;
    }
    stash *pages = pd_new(stash);
    pages->pager = pager;
    pages->target = target;
    pages->bytes = bytes;
    return pages;
}

void stash_free(stash *pages)
{
    munmap(pages->bytes, STASH_SIZE);
    free(pages);
}

void stash_prepare(stash *pages, uint64_t bytes)
{
    madvise(pages->bytes, PD_MIN(bytes, STASH_SIZE), MADV_POPULATE_WRITE);
}

int stash_flush(stash *pages, pd_error *err)
{
    size_t count = pages->count;
    pages->used = pages->count = 0;
    return count ? pager_write(pages->pager, pages->target.text, pages->pieces, count, err) : 0;
}

int stash_fill(stash *pages, const vm_memory *memory, const pd_buffer *extents, pd_error *err)
{
    const pager_extent *runs = (const pager_extent *)extents->data;
    for (size_t i = 0; i < extents->length / sizeof *runs; i++) {
        for (uint64_t done = 0; done < runs[i].length;) {
            if (pages->used == STASH_SIZE && stash_flush(pages, err) < 0)
                return -1;
            pager_extent part = {runs[i].offset + done,
                                 PD_MIN(runs[i].length - done, STASH_SIZE - pages->used)};
            uint8_t *place = pages->bytes + pages->used;
            if (vm_memory_read(memory, part, place, err) < 0)
                return -1;
            pages->pieces[pages->count++] = (pager_piece){part, place};
            pages->used += part.length;
            done += part.length;
        }
    }
    return 0;
}
