/* Gives a communicator and a peer to the sends and receives that lack one, where the other end can be told. */
#pragma once

#include "analyse/align/aligner.h"
#include "analyse/align/circles.h"

void rs_infer_peers(struct rs_aligner *aligner, struct rs_circles *circles);
