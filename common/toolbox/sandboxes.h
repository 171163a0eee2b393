/* What the tools that make or list sandboxes share. */
#pragma once

#include "common/toolbox/job.h"

#define TIMEOUT_PARAMETER                                                                          \
    {                                                                                              \
        "timeout_seconds", PARAMETER_NUMBER,                                                       \
            "It is paused after this long, with all its state. Usually an hour.",                  \
            .min = 1, .max = 24 * UINT64_C(3600)                                                   \
    }

#define PAGE_TOKEN_PARAMETER                                                                       \
    {                                                                                              \
        "page_token", PARAMETER_TEXT, "The next_page_token of the page before."                    \
    }

/* Models forget their sandboxes, so each one has a timeout. */
Google__Protobuf__Duration *timeout_of(const job *work);

json_t *show_sandbox(const Paddock__V1__Sandbox *sandbox);
