#include "format/control.h"

#include "format/rank_list.h"

#include <inttypes.h>

#define FIELD(message, member, type)                                             \
    {                                                                            \
#member, RS_OPTION_##type, offsetof(struct rs_control_##message, member) \
    }

static const struct rs_option request_fields[] = {
    FIELD(request, id, INT),     FIELD(request, turn_on, INT), FIELD(request, turn_off, INT),
    FIELD(request, for_ns, INT), FIELD(request, ranks, TEXT),  {0},
};
static const struct rs_option answer_fields[] = {
    FIELD(answer, id, INT), FIELD(answer, details, INT), FIELD(answer, refused, INT), FIELD(answer, ranks, TEXT), {0},
};

static void put_fields(struct rs_out *out, const struct rs_option *field, const void *message)
{
    for (; field->name != NULL; field++) {
        const void *value = (const char *)message + field->offset;
        if (field->type == RS_OPTION_INT) {
            rs_printf(out, "%s=%" PRId64 "\n", field->name, *(const int64_t *)value);
        } else if (*(const char *const *)value != NULL) {
            rs_printf(out, "%s=%s\n", field->name, *(const char *const *)value);
        }
    }
}

/* Unknown names are passed over, so that a later `ctl` can talk to an earlier plugin. */
static bool parse_fields(char *text, const struct rs_option *fields, void *message, struct rs_error *error)
{
    char *rest = NULL;
    for (char *line = strtok_r(text, "\r\n", &rest); line != NULL; line = strtok_r(NULL, "\r\n", &rest)) {
        char *equals = strchr(line, '=');
        if (equals == NULL) {
            return rs_fail(error, "a line has no '='");
        }
        *equals = '\0';
        const struct rs_option *field = rs_options_find(fields, line);
        if (field != NULL && !rs_option_set(field, message, equals + 1, error)) {
            return false;
        }
    }
    return true;
}

void rs_control_put_request(struct rs_out *out, const struct rs_control_request *request)
{
    put_fields(out, request_fields, request);
}

void rs_control_put_answer(struct rs_out *out, const struct rs_control_answer *answer)
{
    put_fields(out, answer_fields, answer);
}

bool rs_control_parse_request(char *text, struct rs_control_request *request, struct rs_error *error)
{
    *request = (struct rs_control_request){0};
    if (!parse_fields(text, request_fields, request, error)) {
        return false;
    }
    bool ranks_are_valid = request->ranks == NULL || rs_rank_list_is_valid(request->ranks);
    return (request->id > 0 && request->for_ns >= 0 && ranks_are_valid) || rs_fail(error, "it is not a whole request");
}

bool rs_control_parse_answer(char *text, struct rs_control_answer *answer, struct rs_error *error)
{
    *answer = (struct rs_control_answer){0};
    return parse_fields(text, answer_fields, answer, error) &&
           (answer->ranks != NULL || rs_fail(error, "it is not a whole answer"));
}
