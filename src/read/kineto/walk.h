/* Walks through a Kineto trace, event by event, going on after whatever is not valid JSON. */
#pragma once

#include "read/kineto/event.h"
#include "read/kineto/header.h"

/* Takes the usual object, or a bare array of events. */
void rs_kineto_walk(struct rs_json *json, struct rs_kineto_header *header, const struct rs_kineto_visitor *visitor);
