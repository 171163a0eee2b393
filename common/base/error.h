/* The one error convention.
 *
 * A function that can fail returns 0, or -1 after filling its last parameter. Callers add context
 * with pd_wrap on the way up, and only the top level logs. `err` may be NULL when the cause does
 * not matter. */
#pragma once

#include <stdbool.h>

#define PD_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

/* gRPC's status codes, by number too. */
typedef enum pd_code {
    PD_OK,
    PD_CANCELLED,
    PD_UNKNOWN,
    PD_INVALID_ARGUMENT,
    PD_DEADLINE_EXCEEDED,
    PD_NOT_FOUND,
    PD_ALREADY_EXISTS,
    PD_PERMISSION_DENIED,
    PD_RESOURCE_EXHAUSTED,
    PD_FAILED_PRECONDITION,
    PD_ABORTED,
    PD_OUT_OF_RANGE,
    PD_UNIMPLEMENTED,
    PD_INTERNAL,
    PD_UNAVAILABLE,
    PD_DATA_LOSS,
    PD_UNAUTHENTICATED,
} pd_code;

typedef struct pd_error {
    pd_code code;
    char reason[40];   /* empty, or a stable word from reason.h for programs to test */
    char message[984]; /* valid UTF-8 that names the cause and, where there is one, the remedy */
} pd_error;

void pd_error_set(pd_error *err, pd_code code, const char *reason, const char *format, ...)
    PD_PRINTF(4, 5);
void pd_error_set_errno(pd_error *err, int errnum, const char *format, ...) PD_PRINTF(3, 4);
void pd_error_prefix(pd_error *err, const char *format, ...) PD_PRINTF(2, 3);

/* Gives the macros below their value where the static analyser can see it. */
static inline int pd_failure(void)
{
    return -1;
}

/* Each of these fills `err` and is -1, so that `return pd_fail(...)` ends a function. */
#define pd_fail(err, code, ...) (pd_error_set(err, code, "", __VA_ARGS__), pd_failure())
#define pd_fail_reason(err, code, reason, ...)                                                     \
    (pd_error_set(err, code, reason, __VA_ARGS__), pd_failure())
/* Appends ": <strerror>" and picks the code that suits `errnum`. */
#define pd_fail_errno(err, errnum, ...) (pd_error_set_errno(err, errnum, __VA_ARGS__), pd_failure())
/* Puts "<context>: " before the message, and keeps code and reason. */
#define pd_wrap(err, ...) (pd_error_prefix(err, __VA_ARGS__), pd_failure())
/* Hands on an error that was filled elsewhere. */
#define pd_fail_with(err, cause)                                                                   \
    pd_fail_reason(err, (cause)->code, (cause)->reason, "%s", (cause)->message)

bool pd_error_is(const pd_error *err, const char *reason);

/* "not_found", as the Connect protocol spells it. */
const char *pd_code_name(pd_code code);

/* For numbers from a peer: PD_UNKNOWN if it is no code. */
pd_code pd_code_from_number(long number);

_Noreturn void pd_assertion_failed(const char *file, int line, const char *condition);

/* For bugs, never for bad input. It is kept in release builds. */
#define pd_assert(condition)                                                                       \
    ((condition) ? (void)0 : pd_assertion_failed(__FILE__, __LINE__, #condition))
