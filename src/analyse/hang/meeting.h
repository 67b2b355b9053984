/* The operations that ranks are stuck in, each with where all of its members stand. */
#pragma once

#include "analyse/hang/scene.h"

struct rs_attendee {
    struct rs_member who;
    const struct rs_call_lane *lane; /* these two are NULL where it has no record of them */
    const struct rs_call *call;
    uint32_t place;    /* how many of its actor's unfinished operations come before this one */
    uint8_t progress;  /* enum rs_call_progress */
    bool went_further; /* it finished a later call as well */
};

struct rs_meeting {
    const struct rs_call_lane *lane; /* of one member that is stuck here */
    const struct rs_call *call;
    RS_VEC(struct rs_attendee) attendees; /* in the communicator's order; for a transfer, sender then receiver */
    bool is_disputed;                     /* its members did not all call the same thing */
};

typedef RS_VEC(struct rs_meeting) rs_meetings;

/* One for the first unfinished call of each lane, unless that has not started. Also finds whether dumps are skewed. */
void rs_meetings_gather(rs_meetings *meetings, struct rs_scene *scene);
void rs_meetings_free(rs_meetings *meetings);

static inline bool rs_meeting_is_transfer(const struct rs_meeting *meeting)
{
    return meeting->lane->direction != RS_DIRECTION_NONE;
}

static inline bool rs_attendee_is_unfinished(const struct rs_attendee *attendee)
{
    return attendee->call != NULL && attendee->call->progress != RS_PROGRESS_FINISHED;
}

/* Whether it is in the operation, with nothing of its own to hold it back. */
static inline bool rs_attendee_has_arrived(const struct rs_attendee *attendee)
{
    return attendee->progress == RS_PROGRESS_RUNNING ||
           (attendee->progress == RS_PROGRESS_PENDING && attendee->place == 0);
}

/* Whether its record shows that the others are, or may be, waiting for it. */
static inline bool rs_attendee_holds_up(const struct rs_attendee *attendee)
{
    return attendee->progress == RS_PROGRESS_ABSENT ||
           (rs_attendee_is_unfinished(attendee) && !rs_attendee_has_arrived(attendee));
}

int32_t rs_meeting_count(const struct rs_meeting *meeting, enum rs_call_progress progress);
int32_t rs_meeting_count_if(const struct rs_meeting *meeting, bool (*test)(const struct rs_attendee *attendee));
/* Whether the records begin too late, as after --since, to show that its absent members did not simply finish it. */
bool rs_meeting_predates_records(const struct rs_scene *scene, const struct rs_meeting *meeting);
/* A member that waits there: the first that has arrived, else the first that has not finished. */
const struct rs_attendee *rs_meeting_waiter(const struct rs_meeting *meeting);
/* The kind of a member's call, which for one of a group of sends and receives is not its operation's. */
uint8_t rs_attendee_kind(const struct rs_meeting *meeting, const struct rs_attendee *attendee);
