/* A listening TCP socket, from an address as the user types it. */
#pragma once

#include "base/out.h"

/* Gives the descriptor and writes where it listens as HOST:PORT, or gives -1. A bare port is on loopback. */
int rs_listen_on(const char *address, struct rs_out *bound, struct rs_error *error);
