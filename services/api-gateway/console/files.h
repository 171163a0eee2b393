/* The table that embed.py writes. */
#pragma once

#include <stddef.h>

struct console_file {
    const char *name;
    const char *type;
    const char *etag; /* with its quotes */
    const char *data;
    size_t size;
};

/* Ended by a NULL name. */
extern const struct console_file console_files[];
