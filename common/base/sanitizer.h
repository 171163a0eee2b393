/* Which sanitizer this build has. gcc and clang say so in different ways. */
#pragma once

#ifdef __has_feature
#define PD_HAS_FEATURE(feature) __has_feature(feature)
#else
#define PD_HAS_FEATURE(feature) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || PD_HAS_FEATURE(address_sanitizer)
#define PD_ASAN 1
#else
#define PD_ASAN 0
#endif

#if defined(__SANITIZE_THREAD__) || PD_HAS_FEATURE(thread_sanitizer)
#define PD_TSAN 1
#else
#define PD_TSAN 0
#endif

/* Either of the two replaces malloc, reads /proc, and reserves terabytes of addresses. */
#define PD_SANITIZED (PD_ASAN || PD_TSAN)
