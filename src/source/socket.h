/* The source for a Unix socket to which any number of processes stream NDJSON. */
#pragma once

#include "source/source.h"

/* Replaces a socket that nobody listens on, and nothing else. NULL on failure. Closing it removes the socket. */
struct rs_source *rs_socket_source(const char *path, struct rs_error *error);
