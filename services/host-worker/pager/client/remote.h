/* Images that are kept elsewhere: what the worker needs of the pager to send and to fetch them.
 * client.h's rules hold here. Offsets and lengths are multiples of 4096, but at an image's end. */
#pragma once

#include "common/base/buffer.h"
#include "services/host-worker/pager/client/client.h"

typedef struct pager_extent {
    uint64_t offset;
    uint64_t length;
} pager_extent;

/* Appends a pager_extent, in order, for each run in which the image `id` may differ from the image
 * `since_id`. That must be an earlier seal of the same file, or the image that the file was created
 * from; anything else is PD_FAILED_PRECONDITION. With NULL, the runs are those that may not be
 * zero. Reading the runs of a comparison never needs a fetch. */
int pager_changes(pager_client *client, const char *id, const char *since_id, pd_buffer *extents,
                  pd_error *err);

/* Makes an image whose blocks are all still to be fetched. Whoever reads one waits for that, also
 * through a file that was made from the image. */
int pager_attach(pager_client *client, const char *id, uint64_t size, pd_error *err);

/* Blocks that a reader waits for, with neighbours that it may want next. `image_id` is the image
 * that it reads, or the one that its writable file was created from. */
typedef struct pager_fetch {
    char image_id[PAGER_ID_SIZE];
    pager_extent extent;
} pager_fetch;

/* Waits up to `wait_ms` for a fetch to serve, and fails with PD_DEADLINE_EXCEEDED if none comes.
 * One that is neither supplied nor refused is handed out again after a while, so a fetcher may give
 * up or die. Readers wait for as long as it takes, and hold up no reader of other blocks. */
int pager_next_fetch(pager_client *client, int64_t wait_ms, pager_fetch *fetch, pd_error *err);

typedef struct pager_piece {
    pager_extent extent;
    const void *data; /* NULL for zeros */
} pager_piece;

/* Gives an image's content, asked for or not. Blocks that it has already are left as they are. */
int pager_supply(pager_client *client, const char *id, const pager_piece *pieces, size_t count,
                 pd_error *err);

/* Fails the readers that wait for these blocks with EIO. Later ones cause a new fetch. */
int pager_refuse(pager_client *client, const pager_fetch *fetch, pd_error *err);

/* Appends a pager_extent, in order, for each run of the image that is still to be fetched. */
int pager_missing(pager_client *client, const char *id, pd_buffer *extents, pd_error *err);

typedef struct pager_usage {
    uint64_t size;
    uint64_t held_bytes;    /* on the host's disk, by all of its layers but an import */
    uint64_t written_bytes; /* to a writable file, since this pager started */
} pager_usage;

int pager_read_usage(pager_client *client, const char *id, pager_usage *usage, pd_error *err);

/* Writes pieces, in order, into the writable file `id`. */
int pager_write(pager_client *client, const char *id, const pager_piece *pieces, size_t count,
                pd_error *err);
