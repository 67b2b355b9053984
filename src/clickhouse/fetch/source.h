/* The source for jobs in ClickHouse, finished or still being shipped. */
#pragma once

#include "clickhouse/fetch/options.h"
#include "clickhouse/url.h"
#include "source/source.h"

/* NULL on failure. Without `follows` it is polled once, which fails if there is no such job. */
struct rs_source *rs_ch_source_open(const struct rs_ch_url *url, const struct rs_ch_source_options *options,
                                    struct rs_error *error);
