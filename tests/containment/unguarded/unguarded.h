/* Takes a guard out of a program as it is linked. */
#pragma once

/* A replacement heeds few of its arguments. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* On a line of its own, where CMake finds it. Calls of `guard` from other files than its own then
 * go to UNGUARDED(guard), which has the same type, and may call GUARDED(guard). */
#define REPLACES(guard) extern __typeof__(guard) UNGUARDED(guard), GUARDED(guard);
#define UNGUARDED(guard) __wrap_##guard
#define GUARDED(guard) __real_##guard
