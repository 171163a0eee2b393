/* Lets go of a secret in several ways, and prints those after which it is still in memory.
 * Usage: wipe_probe on|off */
#include <fcntl.h>
#include <jansson.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/wipe/wipe.h"

#define SECRET "made-up-s3cr3t"
/* Past what the allocator writes into a free block, and below the size that it unmaps. */
enum { OFFSET = 64, SMALL = 100, LARGE = 60000 };

static int own_memory;
/* So that the compiler neither drops a dead store, nor minds an address that has been freed. */
static void (*volatile release)(void *) = free;
static void *(*volatile resize)(void *, size_t) = realloc;

static void report(const char *way, const char *place)
{
    char seen[sizeof SECRET];
    if (pread(own_memory, seen, sizeof seen, (off_t)(uintptr_t)place) != sizeof seen)
        abort();
    if (memcmp(seen, SECRET, sizeof seen) == 0)
        printf("%s;", way);
}

/* Another block follows, so this one can neither grow in place nor go back to the kernel. */
static char *hold(size_t size, size_t offset)
{
    static void *volatile fence;
    char *block = malloc(size);
    fence = malloc(LARGE);
    if (!block || !fence)
        abort();
    memset(block, 'x', size);
    memcpy(block + offset, SECRET, sizeof SECRET);
    return block;
}

static void free_block(const char *way, size_t size)
{
    char *block = hold(size, OFFSET);
    release(block);
    report(way, block + OFFSET);
}

static void resize_block(const char *way, size_t size, size_t offset, size_t new_size)
{
    char *block = hold(size, offset);
    const char *moved = resize(block, new_size);
    if (moved[0] != 'x' || moved[SMALL / 2] != 'x')
        abort();
    report(way, block + offset);
}

static void free_in_library(void)
{
    json_t *text = json_string(hold(SMALL, OFFSET));
    const char *copy = json_string_value(text);
    json_decref(text);
    report("library", copy + OFFSET);
}

int main(int argc, char **argv)
{
    own_memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    if (argc != 2 || own_memory < 0 || setvbuf(stdout, NULL, _IONBF, 0) != 0)
        return 2;
    if (strcmp(argv[1], "on") == 0)
        pd_wipe_freed_memory();
    free_block("small", SMALL);
    free_block("large", LARGE);
    resize_block("grown", SMALL, OFFSET, LARGE);
    resize_block("shrunk", LARGE, LARGE / 2, SMALL);
    free_in_library();
    return 0;
}
