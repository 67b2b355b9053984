/* Files that repeat others of the same input. */
#pragma once

#include "source/file.h"

/* Such as a trace that lies beside its compressed self. A file that the assembler already knows is left alone. */
void rs_drop_copies(const rs_open_files *files);
