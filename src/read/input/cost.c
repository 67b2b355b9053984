#include "read/input/cost.h"

#include "base/intern.h"

#define ADVICE ", which is the limit; unpack it first if it is genuine"

/* The allowance, and so much more for each packed byte. */
struct limit {
    int64_t allowance;
    int ratio;
    const char *verb; /* these two word the refusal: "it unpacks to" over 400 "times its size" */
    const char *unit;
};

/* The allowance is what the slowest reader, on the worst content, gets through in about half a second. */
static const struct limit content_limit = {16 * RS_MIB, 400, "it unpacks to", "times its size"};
/* A byte of content can become 70 of memory, so a limit on the content alone would let a small file take gigabytes. */
static const struct limit memory_limit = {128 * RS_MIB, 100, "its records take", "times its size"};
/* A genuine record has a time of its own, which takes more than a byte however well it is packed. */
static const struct limit record_limit = {1000000, 4, "it has", "records for each of its bytes"};
/* Even an empty member takes memory. This one counts in KiB. */
static const struct limit member_limit = {10000, 32, "it has", "files for each KiB of its size"};

static bool refuse(struct rs_cost *cost, const char *refusal)
{
    const char *none = NULL;
    atomic_compare_exchange_strong(&cost->refusal, &none, refusal);
    return false;
}

static bool is_within(struct rs_cost *cost, const struct limit *limit, int64_t amount, int64_t size)
{
    if (amount > limit->allowance + limit->ratio * size) {
        refuse(cost, rs_intern_format("%s over %d %s" ADVICE, limit->verb, limit->ratio, limit->unit));
    }
    return cost->refusal == NULL;
}

bool rs_cost_allows_layer(struct rs_cost *cost, int layer)
{
    return layer <= RS_MAX_LAYERS ||
           refuse(cost, rs_intern_format("it is packed more than %d times over" ADVICE, RS_MAX_LAYERS));
}

/* A stream is also held to its own size, or a large neighbour in an archive would pay for it. */
bool rs_cost_add_content(struct rs_cost *cost, struct rs_unpacking *stream, int64_t consumed, size_t more)
{
    if (stream->layer == 1) {
        cost->packed_bytes += consumed - stream->consumed;
    }
    stream->consumed = consumed;
    stream->produced += (int64_t)more;
    int64_t in_layer = atomic_fetch_add(&cost->unpacked_bytes[stream->layer - 1], (int64_t)more) + (int64_t)more;
    return is_within(cost, &content_limit, in_layer, cost->packed_bytes) &&
           is_within(cost, &content_limit, stream->produced, consumed);
}

bool rs_cost_add_member(struct rs_cost *cost)
{
    return is_within(cost, &member_limit, ++cost->members, cost->packed_bytes / RS_KIB);
}

bool rs_cost_allows_records(struct rs_cost *cost, int64_t memory_bytes)
{
    int64_t size = cost->packed_bytes;
    return size == 0 ||
           (is_within(cost, &memory_limit, memory_bytes, size) && is_within(cost, &record_limit, cost->records, size));
}
