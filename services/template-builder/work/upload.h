/* An upload's bytes, into the store and out again. As the disk of a snapshot they are encrypted
 * under the tenant's key, and erased with the tenant. */
#pragma once

#include "services/template-builder/tables/uploads.h"
#include "services/template-builder/work/job.h"

typedef struct upload_writer upload_writer;

/* For exactly `size` bytes. NULL on failure. */
upload_writer *upload_begin(struct job *job, uint64_t size, pd_error *err);
void upload_writer_free(upload_writer *writer);
PD_DEFINE_CLEANUP(upload_writer, upload_writer_free)

int upload_add(upload_writer *writer, const uint8_t *data, size_t length, pd_error *err);

/* Checks the size, and the digest if `key` is one. An empty key stands for the digest. */
int upload_commit(upload_writer *writer, const char *key, struct upload *upload, pd_error *err);

/* A nameless file with its bytes, at its start; or -1. */
int upload_fetch(struct job *job, const struct upload *upload, pd_error *err);
