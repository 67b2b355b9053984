/* Works out which rank each line of one job is about. A line keeps an unknown rank unless something ties it to one. */
#pragma once

#include "model/log.h"

/* It also adds a line for each rank that another lists, and one that gives the job's size if anything tells it. */
void rs_log_identify(rs_log_lines *lines);
