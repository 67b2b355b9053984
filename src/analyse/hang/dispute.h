/* What each member called at the point where a meeting is stuck, sorted into camps that agree. */
#pragma once

#include "analyse/hang/difference.h"
#include "analyse/hang/meeting.h"

struct rs_caller {
    int32_t slot;
    const struct rs_call *call;
};

struct rs_camp {
    RS_VEC(struct rs_caller) callers;
};

struct rs_dispute {
    enum rs_difference difference; /* between the first two camps */
    RS_VEC(struct rs_camp) camps;  /* the last takes all the rest when there are very many */
};

struct rs_dispute rs_dispute_at(const struct rs_scene *scene, const struct rs_meeting *meeting);
void rs_dispute_free(struct rs_dispute *dispute);

/* A share of an all-to-all on whose size its sender and its receiver disagree. */
struct rs_bad_share {
    int32_t sender; /* global ranks */
    int32_t receiver;
    int64_t sent;
    int64_t expected;
};

typedef RS_VEC(struct rs_bad_share) rs_bad_shares;

rs_bad_shares rs_find_bad_shares(const struct rs_scene *scene, const struct rs_meeting *meeting);
