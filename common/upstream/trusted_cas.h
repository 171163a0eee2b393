/* The authorities that may sign an upstream's certificate, kept current with their files. */
#pragma once

#include "common/base/buffer.h"

typedef struct pd_trusted_cas {
    const char *system_file;
    const char *extra_path;
    pd_buffer stamp; /* differs whenever any of the files does */
    pd_buffer pem;   /* certificates only, whatever else the files hold */
} pd_trusted_cas;

/* Either path may be NULL, and `extra_path` a folder. Both must outlast `self`. A path that cannot
 * be used is an error here, but a file inside the folder only gets a warning. */
int pd_trusted_cas_load(pd_trusted_cas *self, const char *system_file, const char *extra_path,
                        pd_error *err);
void pd_trusted_cas_done(pd_trusted_cas *self);

/* Reads them again if a file has changed, and returns whether it did. A file that has gone bad or
 * missing is no longer trusted. */
bool pd_trusted_cas_review(pd_trusted_cas *self);
