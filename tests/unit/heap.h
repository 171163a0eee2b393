/* How much of the heap is in use, for tests of what an input may cost. */
#pragma once

#include <malloc.h>

#ifdef __SANITIZE_ADDRESS__
size_t allocated_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes");
#else
static inline size_t allocated_bytes(void)
{
    return mallinfo2().uordblks;
}
#endif
