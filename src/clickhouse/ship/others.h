/* Ships what is not a plain .rsc file. These are taken as they stand, and are not followed. */
#pragma once

#include "clickhouse/ship/shipper.h"
#include "source/walk.h"

/* NDJSON is streamed. Any other format is loaded whole, run by run, because its ranks have to be aligned. */
bool rs_ch_ship_others(char *path, const rs_files *listed, struct rs_ch_shipper *shipper, struct rs_error *error);
