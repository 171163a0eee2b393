/* A builder's `images`, with the real converter, and small images for it. */
#pragma once

#include "common/base/buffer.h"
#include "services/template-builder/oci/image.h"
#include "tests/unit/images/mock.h"

typedef struct bench {
    pd_arena arena;
    /* The first is the default registry. All are in registry.plain_http. */
    mock *home, *other, *third;
    image_settings settings; /* change them before the first bench_open */
    image_request request;   /* for amd64 */
    Paddock__V1__NetworkGrant *grant;
    images *library;
    image *opened;
    pd_buffer reports;
    pd_error err;
} bench;

int bench_setup(void **state);
int bench_teardown(void **state);
#define bench_test(test) cmocka_unit_test_setup_teardown(test, bench_setup, bench_teardown)

#define TEXT(self, ...) pd_arena_format(&(self)->arena, __VA_ARGS__)

/* Opens that server's port in the tenant's grant. */
void bench_grant(bench *self, mock *server);

int bench_start(bench *self);
/* Both leave the image in `opened`, and a failure in `err`. */
int bench_open(bench *self, const char *reference);
int bench_pull(bench *self, const char *reference);

void assert_pulls(bench *self, const char *reference, const char *listing);
void assert_fails(bench *self, const char *reference, const char *reason, const char *words);

typedef struct sample {
    bytes tar, layer, config, manifest;
} sample;

/* One gzipped layer with the file "f", which holds `text`. `settings` is the config's "config". */
sample sample_of(bench *self, const char *text, const char *architecture, const char *settings);
sample sample_around(bench *self, bytes tar, const char *filter, const char *architecture,
                     const char *settings);

const char *digest_text(bench *self, bytes blob);
/* The fields of a descriptor, without braces. */
const char *describe(bench *self, bytes blob);

/* As REPOSITORY:latest and by its digest, to requests that have `only_if`, which may be NULL. */
void bench_publish(bench *self, mock *server, const char *repository, sample made,
                   const char *only_if);
