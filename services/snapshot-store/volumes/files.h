/* The calls of paddock.v1.VolumeFileService that carry no contents. Each is one transaction. */
#pragma once

#include "services/snapshot-store/volumes/file_call.h"

int files_stat(const struct file_call *call, const Paddock__V1__StatVolumeFileRequest *request,
               Paddock__V1__StatVolumeFileResponse *response, pd_error *err);
int files_make_directory(const struct file_call *call,
                         const Paddock__V1__MakeVolumeDirectoryRequest *request,
                         Paddock__V1__MakeVolumeDirectoryResponse *response, pd_error *err);
int files_make_link(const struct file_call *call, const Paddock__V1__MakeVolumeLinkRequest *request,
                    Paddock__V1__MakeVolumeLinkResponse *response, pd_error *err);
int files_move(const struct file_call *call, const Paddock__V1__MoveVolumeFileRequest *request,
               Paddock__V1__MoveVolumeFileResponse *response, pd_error *err);
int files_update(const struct file_call *call, const Paddock__V1__UpdateVolumeFileRequest *request,
                 Paddock__V1__UpdateVolumeFileResponse *response, pd_error *err);
/* A directory vanishes at once. The call returns when its space is free too. */
int files_remove(const struct file_call *call, const Paddock__V1__RemoveVolumeFileRequest *request,
                 Paddock__V1__RemoveVolumeFileResponse *response, pd_error *err);
