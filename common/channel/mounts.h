/* What a guest's agent and its host agree on about volumes, beside their messages in
 * proto/paddock/internal/v1/mounts.proto. Snapshots hold old agents, so no limit may shrink. */
#pragma once

#define PD_MOUNTS_MAX 16
/* The layout of the kernel's requests and replies. */
#define PD_MOUNTS_FUSE_MINOR 31
/* Requests that the guest may have unanswered. */
#define PD_MOUNTS_SLOTS 8
/* The data of one read or write. */
#define PD_MOUNTS_MAX_TRANSFER (256 * 1024)
/* The writes in one request, and its size with their headers. */
#define PD_MOUNTS_MAX_WRITES 128
#define PD_MOUNTS_MAX_REQUEST ((1024 + 16) * 1024)
