#include "format/rank_list.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Gives what follows the number, or NULL if there is none. */
static const char *take_number(const char *text, int64_t *number)
{
    text += strspn(text, " ");
    if (!isdigit((unsigned char)*text)) {
        return NULL;
    }
    char *end = NULL;
    *number = strtoll(text, &end, 10);
    return end + strspn(end, " ");
}

const char *rs_rank_list_next(const char *list, int64_t *first, int64_t *last)
{
    const char *rest = take_number(list, first);
    if (rest == NULL) {
        return NULL;
    }
    *last = *first;
    if (*rest == '-') {
        rest = take_number(rest + 1, last);
    }
    if (rest == NULL || *last < *first) {
        return NULL;
    }
    if (*rest == '\0') {
        return rest;
    }
    return *rest == ',' && rest[1] != '\0' ? rest + 1 : NULL;
}

bool rs_rank_list_is_valid(const char *list)
{
    int64_t first = 0;
    int64_t last = 0;
    do {
        list = rs_rank_list_next(list, &first, &last);
    } while (list != NULL && *list != '\0');
    return list != NULL;
}

bool rs_rank_list_has(const char *list, int32_t rank)
{
    int64_t first = 0;
    int64_t last = 0;
    while ((list = rs_rank_list_next(list, &first, &last)) != NULL) {
        if (rank >= first && rank <= last) {
            return true;
        }
    }
    return false;
}
