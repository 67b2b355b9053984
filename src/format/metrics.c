#include "format/metrics.h"

enum form {
    LEVEL,
    AMOUNT
};

#define NAME_OF(name, form) #name,
#define FORM_OF(name, form) form,

const char *const rs_metric_names[RS_METRIC_COUNT + 1] = {RS_METRICS(NAME_OF)};

bool rs_metric_is_amount(enum rs_metric metric)
{
    static const enum form forms[] = {RS_METRICS(FORM_OF)};
    return forms[metric] == AMOUNT;
}
