/* Walks through a Kineto trace, event by event, going on after whatever is not valid JSON. */
#pragma once

#include "read/kineto/event.h"
#include "read/kineto/header.h"

struct rs_kineto_visitor {
    void *context;
    /* Optional. Judges an event at a glance, to spare reading it. `name` runs to a closing quote. */
    bool (*wants)(void *context, enum rs_kineto_category category, const char *name);
    /* Gives NULL, or why the event makes no sense and counts as damage. */
    const char *(*visit)(void *context, const struct rs_kineto_event *event);
    /* Optional, with `wants`. If it declines, `visit` may get the event with no argument but a launch's correlation. */
    bool (*wants_arguments)(void *context, const struct rs_kineto_event *event);
};

/* Takes the usual object, or a bare array of events. */
void rs_kineto_walk(struct rs_json *json, struct rs_kineto_header *header, const struct rs_kineto_visitor *visitor);
/* Whether another trace follows, in files that were joined. A walk stops before it. */
bool rs_kineto_at_trace(struct rs_json *json);
