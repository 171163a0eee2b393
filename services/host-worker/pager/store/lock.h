/* Locks that are held until the end of the scope. */
#pragma once

#include <pthread.h>

#include "common/base/memory.h"

PD_DEFINE_CLEANUP(pthread_mutex_t, pthread_mutex_unlock)
PD_DEFINE_CLEANUP(pthread_rwlock_t, pthread_rwlock_unlock)

#define SCOPED_LOCK(type, take, lock)                                                              \
    __attribute__((unused)) pd_auto(type) type *held_lock = (take(lock), (lock))

#define HOLD(mutex) SCOPED_LOCK(pthread_mutex_t, pthread_mutex_lock, mutex)
#define HOLD_SHARED(rwlock) SCOPED_LOCK(pthread_rwlock_t, pthread_rwlock_rdlock, rwlock)
#define HOLD_ALONE(rwlock) SCOPED_LOCK(pthread_rwlock_t, pthread_rwlock_wrlock, rwlock)
