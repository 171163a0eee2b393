/* Short names for the messages that the store's core works with. */
#pragma once

#include "paddock/internal/v1/store.pb-c.h"

typedef Paddock__Internal__V1__Extent Extent;
typedef Paddock__Internal__V1__Range Range;
typedef Paddock__Internal__V1__SnapshotAccess SnapshotAccess;
typedef Paddock__Internal__V1__SnapshotDescription SnapshotDescription;
