/* Short names for atomic accesses. A relaxed one is for a field with one writer that another thread may read. */
#pragma once

#include <stdatomic.h>

#define RS_CACHE_LINE 64

#define RS_LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define RS_STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)
#define RS_ACQUIRE(field) atomic_load_explicit(&(field), memory_order_acquire)
#define RS_RELEASE(field, value) atomic_store_explicit(&(field), value, memory_order_release)
