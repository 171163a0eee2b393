/* Inputs for the scheduler's decisions. They live in `arena` until `samples_teardown`. */
#pragma once

#include "common/json/json.h"
#include "services/scheduler/policy/request.h"
#include "services/scheduler/policy/retention.h"
#include "tests/unit/scratch.h"

#define NOW (INT64_C(1800000000) * US_PER_SECOND)

extern pd_arena arena;

int samples_teardown(void **state);

/* A message from JSON in which ' stands for ". */
void *parse(const ProtobufCMessageDescriptor *descriptor, const char *json);

/* "aaa..." */
char *repeated(size_t length);

/* A sandbox of the default shape on the host "h", created at NOW. */
struct sandbox sandbox_in(sandbox_state state);

struct retention default_retention(void);
