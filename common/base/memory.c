#include "common/base/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *memory)
{
    if (!memory) {
        (void)fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *pd_alloc(size_t size)
{
    return pd_alloc_array(1, size);
}

void *pd_alloc_array(size_t count, size_t size)
{
    return checked(calloc(PD_MAX(count, 1), PD_MAX(size, 1)));
}

void *pd_resize(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, PD_MAX(count, 1), PD_MAX(size, 1)));
}

char *pd_strdup(const char *text)
{
    return checked(strdup(text));
}

char *pd_strndup(const void *text, size_t length)
{
    return checked(strndup(length ? text : "", length));
}

char *pd_format(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return checked(length < 0 ? NULL : text);
}

void pd_free_at(void *pointer_to_pointer)
{
    free(*(void **)pointer_to_pointer);
}

void pd_close(int *fd)
{
    if (*fd < 0)
        return;
    int saved = errno;
    close(pd_take_fd(fd));
    errno = saved;
}
