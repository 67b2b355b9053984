/* Changes that keep an input readable and make its values absurd, which changes to single bytes seldom do. */
#pragma once

#include "base/common.h"

/* One change, which `seed` decides. Gives the new size. */
size_t rs_fuzz_mutate(char *data, size_t size, size_t capacity, uint64_t seed);
