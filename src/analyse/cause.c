#include "analyse/cause.h"

#define NAME_ACTION(symbol, name) name,
static const char *const action_names[] = {RS_NEXT_ACTIONS(NAME_ACTION)};

#define DESCRIBE_KIND(symbol, name, action) {name, RS_NEXT_##action},
static const struct {
    const char *name;
    enum rs_next_action action;
} kinds[] = {RS_CAUSE_KINDS(DESCRIBE_KIND)};

const char *rs_cause_kind_name(enum rs_cause_kind kind)
{
    return kinds[kind].name;
}

enum rs_next_action rs_cause_action(enum rs_cause_kind kind)
{
    return kinds[kind].action;
}

const char *rs_next_action_name(enum rs_next_action action)
{
    return action_names[action];
}

/* The others can be the program's fault (13, 31, 43), follow a kill (45) or are contained (63, 94). */
bool rs_xid_is_hardware(int64_t xid)
{
    static const int64_t xids[] = {48, 62, 64, 74, 79, 95, 119, 120, 140, 149};
    for (size_t i = 0; i < RS_COUNT_OF(xids); i++) {
        if (xids[i] == xid) {
            return true;
        }
    }
    return false;
}
