#include "plugin/chain/chaining.h"

struct rs_chaining rs_chaining;
