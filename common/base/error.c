#include "common/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"

static const char *const code_names[] = {
    "ok",
    "canceled",
    "unknown",
    "invalid_argument",
    "deadline_exceeded",
    "not_found",
    "already_exists",
    "permission_denied",
    "resource_exhausted",
    "failed_precondition",
    "aborted",
    "out_of_range",
    "unimplemented",
    "internal",
    "unavailable",
    "data_loss",
    "unauthenticated",
};

static pd_code code_of_errno(int errnum)
{
    switch (errnum) {
    case ENOENT:
    case ESRCH:
        return PD_NOT_FOUND;
    case EEXIST:
        return PD_ALREADY_EXISTS;
    case EACCES:
    case EPERM:
    case EROFS:
        return PD_PERMISSION_DENIED;
    case EINVAL:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
    case E2BIG:
        return PD_INVALID_ARGUMENT;
    case EADDRINUSE:
    case EBUSY:
    case ENOTEMPTY:
        return PD_FAILED_PRECONDITION;
    case EAGAIN:
    case EDQUOT:
    case EFBIG:
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOSPC:
        return PD_RESOURCE_EXHAUSTED;
    case ECONNREFUSED:
    case ECONNRESET:
    case EPIPE:
        return PD_UNAVAILABLE;
    case ETIMEDOUT:
        return PD_DEADLINE_EXCEEDED;
    default:
        return PD_INTERNAL;
    }
}

/* A reason travels in a header and may come from a guest, so only a plain word is kept. */
static bool is_reason(const char *text)
{
    return text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")] == '\0';
}

void pd_error_set(pd_error *err, pd_code code, const char *reason, const char *format, ...)
{
    if (!err)
        return;
    /* Built aside, because the arguments may point into `err`. */
    pd_error fresh = {.code = code};
    va_list args;
    va_start(args, format);
    (void)vsnprintf(fresh.message, sizeof fresh.message, format, args);
    va_end(args);
    pd_utf8_repair(fresh.message);
    if (is_reason(reason))
        pd_text_copy(fresh.reason, sizeof fresh.reason, reason);
    *err = fresh;
}

void pd_error_set_errno(pd_error *err, int errnum, const char *format, ...)
{
    char context[sizeof err->message - 128];
    char cause[128];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(context, sizeof context, format, args);
    va_end(args);
    pd_error_set(err, code_of_errno(errnum), "", "%s: %s", context,
                 strerror_r(errnum, cause, sizeof cause));
}

void pd_error_prefix(pd_error *err, const char *format, ...)
{
    if (!err)
        return;
    char context[sizeof err->message];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(context, sizeof context, format, args);
    va_end(args);
    pd_error_set(err, err->code, err->reason, "%s: %s", context, err->message);
}

bool pd_error_is(const pd_error *err, const char *reason)
{
    return err && strcmp(err->reason, reason) == 0;
}

const char *pd_code_name(pd_code code)
{
    return code_names[pd_code_from_number(code)];
}

pd_code pd_code_from_number(long number)
{
    return number >= 0 && (size_t)number < PD_COUNT(code_names) ? (pd_code)number : PD_UNKNOWN;
}

void pd_assertion_failed(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: assertion failed: %s\n", file, line, condition);
    abort();
}
