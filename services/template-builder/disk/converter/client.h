/* The builder's side of the converter. Nothing that a job answers is trusted. */
#pragma once

#include <sys/types.h>

#include "services/template-builder/disk/converter/protocol.h"

typedef struct converter {
    pid_t pid;
    int control;
} converter;

/* While the process may still run programs. */
int converter_start(const char *program, converter *started, pd_error *err);
/* Once it has given up root: has the converter become the same user. */
int converter_confine(const converter *self, pd_error *err);
/* Once. */
void converter_stop(const converter *self);

typedef struct converter_job converter_job;

/* `still_wanted` may be NULL, and is asked while the job is waited for. */
converter_job *converter_job_new(const converter *self, bool (*still_wanted)(void *user),
                                 void *user, pd_error *err);
/* Ends its process, whatever that is doing. */
void converter_job_free(converter_job *job);
PD_DEFINE_CLEANUP(converter_job, converter_job_free)

/* The descriptors stay the caller's. */
int converter_send(converter_job *job, const converter_request *request, const int *fds,
                   size_t fd_count, pd_error *err);
/* Returns 0 once the request is done, or 1 with a member. `member` is NULL if none may come. */
int converter_await(converter_job *job, converter_member *member, pd_error *err);
