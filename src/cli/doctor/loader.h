/*
 * Asks the system's dynamic loader which file it would open, as ldd does. So every rule of the search holds (preloads,
 * RPATH, LD_LIBRARY_PATH, the cache), and no library's code is run. Paths are interned, and NULL means none.
 */
#pragma once

/* The file that dlopen(name) would open. */
const char *rs_loader_would_open(const char *name);
/* The NCCL or RCCL that comes with loading `file`. */
const char *rs_loader_nccl_of(const char *file);
/* The NCCL or RCCL that a program with no search path of its own would get. */
const char *rs_loader_default_nccl(void);
