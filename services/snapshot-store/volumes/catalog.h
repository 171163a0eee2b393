/* A tenant's volumes: the calls of paddock.v1.VolumeService. */
#pragma once

#include "common/call/caller.h"
#include "services/snapshot-store/store.h"
#include "services/snapshot-store/volumes/messages.h"

/* One call. The response is filled with memory of `arena`. */
struct catalog_call {
    struct store *store;
    pd_caller caller;
    pd_arena *arena;
};

int catalog_create(const struct catalog_call *call, const Paddock__V1__CreateVolumeRequest *request,
                   Paddock__V1__CreateVolumeResponse *response, pd_error *err);
int catalog_get(const struct catalog_call *call, const Paddock__V1__GetVolumeRequest *request,
                Paddock__V1__GetVolumeResponse *response, pd_error *err);
int catalog_list(const struct catalog_call *call, const Paddock__V1__ListVolumesRequest *request,
                 Paddock__V1__ListVolumesResponse *response, pd_error *err);
int catalog_update(const struct catalog_call *call, const Paddock__V1__UpdateVolumeRequest *request,
                   Paddock__V1__UpdateVolumeResponse *response, pd_error *err);
int catalog_delete(const struct catalog_call *call, const Paddock__V1__DeleteVolumeRequest *request,
                   Paddock__V1__DeleteVolumeResponse *response, pd_error *err);

/* Deletes all of them, and refuses the calls that are still on their way to make new ones. */
int catalog_erase(struct store *store, const char *tenant, pd_error *err);
