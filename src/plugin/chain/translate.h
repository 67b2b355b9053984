/* Calls a plugin with an event in its own terms: its handles, and its version's layout. */
#pragma once

#include "plugin/chain/chaining.h"

/* One plugin's handles for what a descriptor names. `group` is a task's launch, from version 5. */
struct rs_relatives {
    void *parent;
    void *group;
};

/* NULL where the event or the version has no such field. */
void *rs_group_named_by(int abi, const void *descriptor);

/* Each gives the plugin's handle, and leaves the descriptor as it was. */
void *rs_start_own(const struct rs_chained_comm *comm, void *descriptor, struct rs_relatives relatives);
void *rs_start_guest(const struct rs_chained_comm *comm, void *descriptor, struct rs_relatives relatives);

void rs_tell_guest_state(void *handle, int state, void *arguments);
