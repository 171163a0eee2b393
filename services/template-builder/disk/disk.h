/* Lays an image's layers, one after the other, on a new ext4 disk. It parses hostile bytes, so the
 * builder leaves it to the converter. */
#pragma once

#include "services/template-builder/disk/digest.h"
#include "services/template-builder/disk/limits.h"

typedef struct disk disk;

/* `fd` is an empty file, and stays the caller's. After any failure, the disk is of no use. */
disk *disk_new(int fd, disk_limits limits, pd_error *err);
void disk_free(disk *self);
PD_DEFINE_CLEANUP(disk, disk_free)

/* `diff_id` is what the layer's digest must be once it is uncompressed. */
int disk_apply(disk *self, file_span layer, const digest *diff_id, pd_error *err);

/* Makes the working directory if no layer has, and completes the file. */
int disk_finish(disk *self, const char *workdir, pd_error *err);
