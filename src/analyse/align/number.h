/* Lines up all the members of one communicator, or both ends of one pair, and numbers what they have in common. */
#pragma once

#include "analyse/align/aligner.h"

/* Takes one sorted list for each member. Numbers that some already have are kept, and spread to the others. */
void rs_number_lists(struct rs_aligner *aligner, struct rs_list *lists, size_t count);
