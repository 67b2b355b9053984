#include "analyse/align.h"

void rs_align(RS_UNUSED struct rs_job *job)
{
}
