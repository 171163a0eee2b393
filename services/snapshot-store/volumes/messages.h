/* Short names for the volumes' messages. */
#pragma once

#include "paddock/internal/v1/filesystem.pb-c.h"
#include "paddock/v1/volumes.pb-c.h"

typedef Paddock__Internal__V1__FsAnswer FsAnswer;
typedef Paddock__Internal__V1__FsAttributes FsAttributes;
typedef Paddock__Internal__V1__FsBatch FsBatch;
typedef Paddock__Internal__V1__FsOperation FsOperation;
typedef Paddock__Internal__V1__FsResult FsResult;
typedef Paddock__V1__Volume Volume;
typedef Paddock__V1__VolumeFile VolumeFile;
typedef Paddock__V1__VolumeFileMetadata VolumeFileMetadata;

#define FS_KIND(name) PADDOCK__INTERNAL__V1__FS_OPERATION__KIND_##name
#define FS_FIELD(name) PADDOCK__INTERNAL__V1__FS_OPERATION__CHANGE__FIELD__FIELD_##name
