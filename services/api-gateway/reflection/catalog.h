/* The public protos, with their comments. generate_catalog.py writes these tables. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef const struct catalog_file {
    const char *name;
    const char *descriptor; /* a FileDescriptorProto */
    size_t length;
    const struct catalog_file *const *needs; /* itself and all that it imports, ended by NULL */
} catalog_file;

typedef const struct catalog_symbol {
    const char *name; /* with its package */
    catalog_file *file;
    bool is_service;
    const char *extends; /* the message, if it is an extension */
    int number;
} catalog_symbol;

/* Each ends with a NULL name. */
extern catalog_file catalog_files[];
extern catalog_symbol catalog_symbols[];
