/* What the files of an input show about each other. */
#pragma once

#include "source/file.h"

/* Such as a trace that lies beside its compressed self. A file that the assembler already knows is left alone. */
void rs_drop_copies(const rs_open_files *files);
/* A PyTorch trace that is cut off may have lost the base of its times, which another trace of the run still has. */
void rs_restore_time_bases(const rs_open_files *files);
