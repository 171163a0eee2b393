/* A program that measures for the benchmark. It says a line of JSON when it is ready, and answers
 * each that it is sent with another. */
#pragma once

#include <stdio.h>

#include "cli/fleet/process.h"
#include "common/json/json.h"

/* A zeroed one may be passed to partner_stop. */
typedef struct partner {
    const char *name;
    pid_t pid;     /* 0 unless it runs */
    FILE *channel; /* a socket that is its stdin and its stdout */
    int errors;    /* what it has written to stderr */
} partner;

/* `*greeting` is a new reference, as is `*reply`. If the program ends, the error quotes it. */
int partner_start(partner *p, const char *name, const launch *what, json_t **greeting,
                  pd_error *err);
/* Takes `request`. */
int partner_ask(partner *p, json_t *request, json_t **reply, pd_error *err);
/* The same, for a reply of which only "microseconds" is wanted. */
int partner_time(partner *p, json_t *request, int64_t *microseconds, pd_error *err);

/* Ends its input, and waits for it. */
void partner_stop(partner *p);

static inline int64_t reply_number(const json_t *reply, const char *name)
{
    return json_integer_value(json_object_get(reply, name));
}
