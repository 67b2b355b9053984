#include "read/pytorch.h"

#include "base/text.h"

#include <ctype.h>

#define MOST_FILLED (8 * (int64_t)RS_MAX_RANKS)
/* PyTorch cuts a list short after 30, unless told otherwise. */
#define MOST_COUNTS 256

/* By how the name begins, in lower case without underscores. The first that fits stands. */
static const struct {
    const char *prefix;
    uint8_t kind;
} kinds[] = {
    {"allreducebarrier", RS_OP_BARRIER},
    {"allreduce", RS_OP_ALL_REDUCE},
    {"sparseallreduce", RS_OP_ALL_REDUCE},
    {"allgather", RS_OP_ALL_GATHER},
    {"reducescatter", RS_OP_REDUCE_SCATTER},
    {"alltoall", RS_OP_ALL_TO_ALL},
    {"broadcast", RS_OP_BROADCAST},
    {"reduce", RS_OP_REDUCE},
    {"gather", RS_OP_GATHER},
    {"scatter", RS_OP_SCATTER},
    {"sendrecv", RS_OP_SENDRECV},
    {"batchopissue", RS_OP_SENDRECV},
    {"send", RS_OP_SEND},
    {"recv", RS_OP_RECV},
    {"barrier", RS_OP_BARRIER},
    {"monitoredbarrier", RS_OP_BARRIER},
    {"coalesced", RS_OP_UNKNOWN},
};

/* Gives RS_UNKNOWN, and stays in place, unless a possible rank is there. */
static int32_t take_rank(const char **text)
{
    const char *at = *text + strspn(*text, " ");
    char *end;
    long rank = isdigit((unsigned char)*at) ? strtol(at, &end, 10) : RS_MAX_RANKS;
    if (rank >= RS_MAX_RANKS) {
        return RS_UNKNOWN;
    }
    *text = end + strspn(end, " ");
    return (int32_t)rank;
}

static void parse_ends(const char *text, struct rs_torch_name *parsed)
{
    if (take_rank(&text) != RS_UNKNOWN && (rs_starts_with(text, "->") || rs_starts_with(text, "<-"))) {
        text += strlen("->");
        parsed->peer = take_rank(&text);
    }
}

struct rs_torch_name rs_torch_parse_name(const char *name)
{
    struct rs_torch_name parsed = {.peer = RS_UNKNOWN};
    const char *backend_end = strrchr(name, ':');
    char plain[RS_NAME_BYTES] = {0};
    name = backend_end != NULL ? backend_end + 1 : name;
    for (size_t length = 0; *name != '\0' && *name != ' ' && length + 1 < sizeof plain; name++) {
        if (*name != '_') {
            plain[length++] = (char)tolower((unsigned char)*name);
        }
    }
    for (size_t i = 0; i < RS_COUNT_OF(kinds) && !parsed.communicates; i++) {
        parsed.communicates = rs_starts_with(plain, kinds[i].prefix);
        parsed.kind = parsed.communicates ? kinds[i].kind : RS_OP_UNKNOWN;
    }
    if (rs_kind_has_peer(parsed.kind)) {
        parse_ends(name, &parsed);
    }
    return parsed;
}

struct rs_torch_ranks rs_torch_parse_ranks(const char *text)
{
    struct rs_torch_ranks list = {.last = RS_UNKNOWN};
    text += strspn(text, " [");
    for (int32_t rank; list.ranks.count < RS_MAX_RANKS && (rank = take_rank(&text)) != RS_UNKNOWN;) {
        RS_VEC_PUSH(&list.ranks, rank);
        text += strspn(text, ", ");
    }
    list.truncated = rs_starts_with(text, "...");
    if (list.truncated) {
        text += strspn(text, "., ");
        list.last = take_rank(&text);
    }
    if (*text != ']') {
        RS_VEC_FREE(&list.ranks);
    }
    return list;
}

bool rs_torch_complete_ranks(struct rs_torch_ranks *list, int32_t size, int64_t *filled)
{
    if (!list->truncated || list->ranks.count < 2) {
        return !list->truncated && list->ranks.count > 0;
    }
    int64_t first = list->ranks.items[0];
    int64_t stride = list->ranks.items[1] - first;
    for (size_t i = 1; i < list->ranks.count; i++) {
        if (stride <= 0 || list->ranks.items[i] - list->ranks.items[i - 1] != stride) {
            return false;
        }
    }
    int64_t count = size != RS_UNKNOWN ? size : (list->last - first) / stride + 1;
    int64_t last = first + (count - 1) * stride;
    if (count < (int64_t)list->ranks.count || last >= RS_MAX_RANKS ||
        (list->last != RS_UNKNOWN && list->last != last) || *filled + count > MOST_FILLED) {
        return false;
    }
    *filled += count;
    while ((int64_t)list->ranks.count < count) {
        RS_VEC_PUSH(&list->ranks, (int32_t)(first + (int64_t)list->ranks.count * stride));
    }
    list->truncated = false;
    return true;
}

rs_torch_counts rs_torch_parse_counts(const char *text)
{
    rs_torch_counts counts = {0};
    text = text != NULL ? text + strspn(text, " [") : "";
    for (char *end; isdigit((unsigned char)*text) && counts.count < MOST_COUNTS; text = end + strspn(end, ", ")) {
        RS_VEC_PUSH(&counts, strtoll(text, &end, 10));
    }
    if (*text != ']') {
        RS_VEC_FREE(&counts);
    }
    return counts;
}

int32_t rs_torch_place_of(const int32_t *ranks, size_t count, int64_t rank)
{
    for (size_t i = 0; i < count; i++) {
        if (ranks[i] == rank) {
            return (int32_t)i;
        }
    }
    return RS_UNKNOWN;
}

/* Whether "rank" at `word` follows one that makes it another number, as in "local_rank". */
static bool is_of_another_count(const char *name, const char *word)
{
    static const char *const qualifiers[] = {"local", "node", "group"};
    const char *end = word - (word > name && (word[-1] == '_' || word[-1] == '-'));
    for (size_t i = 0; i < RS_COUNT_OF(qualifiers); i++) {
        size_t length = strlen(qualifiers[i]);
        if ((size_t)(end - name) >= length && strncasecmp(end - length, qualifiers[i], length) == 0) {
            return true;
        }
    }
    return false;
}

int32_t rs_torch_rank_in_name(const char *name)
{
    int32_t rank = RS_UNKNOWN;
    for (const char *word = strcasestr(name, "rank"); word != NULL; word = strcasestr(word + 1, "rank")) {
        const char *digits = word + strlen("rank");
        digits += strspn(digits, " _-:=.");
        int32_t number = take_rank(&digits);
        rank = number != RS_UNKNOWN && (rank == RS_UNKNOWN || !is_of_another_count(name, word)) ? number : rank;
    }
    return rank;
}
