/* Between the builder and paddock-image-converter, which are always of one build. All sockets are
 * SOCK_SEQPACKET.
 *
 * The program's standard input is its control socket. It is sent the uid to run as, and answers
 * with a converter_reply. Each later message brings a job's socket and the reading end of a pipe,
 * and starts a process that lives until that pipe's other end is closed. */
#pragma once

#include "services/template-builder/disk/digest.h"
#include "services/template-builder/disk/limits.h"

#define CONVERTER_PROGRAM "paddock-image-converter"
#define CONVERTER_MAX_MEMBERS 10000
#define CONVERTER_NAME_SIZE 256

typedef enum converter_step {
    CONVERTER_BEGIN, /* with the disk's file */
    CONVERTER_APPLY, /* with the layer's */
    CONVERTER_FINISH,
    CONVERTER_EXTRACT, /* with an archive's, and an empty one for its members' contents */
} converter_step;

typedef struct converter_request {
    converter_step step;
    disk_limits limits;
    uint64_t offset, length; /* in the first file */
    digest diff_id;
    char workdir[DISK_MAX_PATH + 1];
} converter_request;

typedef struct converter_member {
    char name[CONVERTER_NAME_SIZE];
    char target[CONVERTER_NAME_SIZE]; /* for a link, the member that it stands for */
    uint64_t offset, length;
} converter_member;

/* Each request gets one without a member. Before that, CONVERTER_EXTRACT gets one for each. */
typedef struct converter_reply {
    pd_error status;
    converter_member member;
} converter_reply;
