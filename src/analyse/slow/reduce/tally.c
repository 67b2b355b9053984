/* Adds the instances to the graph. Sets each transfer beside the usual time for its like, and adds both to the summary.
 */
#include "analyse/slow/reduce/window.h"
#include "base/parallel.h"

#define METHOD_BITS 16
#define MAX_USUAL_NS 1e14

struct tally {
    const struct rs_window *window;
    struct rs_graph_instance *instances; /* the window's, in the graph */
    bool *has_new_class;                 /* by track of the match */
};

/* A transfer of a class whose usual time is not yet known. */
struct fresh {
    struct rs_key key;
    float ns;
    uint32_t track;
    uint16_t method;
    bool crosses_hosts; /* on a GPU, and with a known size */
};

typedef RS_VEC(struct fresh) fresh_transfers;

static int32_t hosts_spanned(const struct rs_summary *summary, const struct rs_track_summary *track)
{
    if (track->kind != RS_OP_SEND) {
        return summary->comms.items[track->comm].hosts;
    }
    const char *from = summary->ranks[track->ends[0]].host;
    const char *to = summary->ranks[track->ends[1]].host;
    return from == NULL || to == NULL ? 0 : 1 + (from != to);
}

/* Kind, members, hosts and size say how long a transfer should take. Lacking some, it must be the same call too. */
static uint64_t likeness_of(const struct rs_summary *summary, const struct rs_track_summary *track,
                            const struct rs_transfer_sample *sample)
{
    int32_t hosts = hosts_spanned(summary, track);
    uint64_t likeness =
        rs_hash_mix(rs_hash_mix(track->kind, rs_track_slots(summary, track).count << 8), (uint64_t)hosts);
    return (hosts > 0 && sample->size_class > 0 ? likeness : rs_hash_mix(likeness, sample->call)) | 1;
}

/* Without every member, the shortest duration may still be mostly waiting. */
static bool is_measured(const struct rs_window *window, size_t place)
{
    return window->transfers[place].call != 0 &&
           rs_instance_last(window->match, &window->match->instances.items[place]) != RS_UNKNOWN;
}

static struct rs_graph_instance graph_instance(const struct rs_window *window, size_t place)
{
    const struct rs_instance *instance = &window->match->instances.items[place];
    int64_t link_ns = window->link_excess_ns != NULL ? window->link_excess_ns[place] : 0;
    return (struct rs_graph_instance){
        .ns = window->transfers[place].ns != 0 ? window->transfers[place].ns : RS_NO_TIME,
        .track = window->tracks[instance->track],
        .seq = (uint32_t)instance->seq,
        .last_slot = rs_instance_last(window->match, instance),
        .wait_ns = (float)(instance->longest_ns - instance->shortest_ns),
        .transfer_ns = (float)instance->shortest_ns,
        .link_ns = (float)RS_MIN(link_ns, instance->shortest_ns),
    };
}

static int by_class_and_time(const void *a, const void *b)
{
    const struct fresh *left = a;
    const struct fresh *right = b;
    int order = memcmp(&left->key, &right->key, sizeof left->key);
    return order != 0 ? order : RS_COMPARE(left->ns, right->ns);
}

/* The median. But one host can be in most of the transfers between hosts, and then only the fastest are sound. */
static const struct fresh *usual_among(const struct fresh *sorted, size_t count)
{
    const struct fresh *median = &sorted[(count - 1) / 2];
    const struct fresh *fast = &sorted[(size_t)(RS_SOUND_TRANSFERS * (double)count)];
    bool is_sound = median->crosses_hosts && median->ns > RS_SLOWER_THAN_SOUND * fast->ns;
    /* A track that is only sometimes fast shows variation, and not a better path. */
    for (const struct fresh *slow = median; is_sound && slow < sorted + count; slow++) {
        is_sound = slow->track != fast->track;
    }
    return is_sound ? fast : median;
}

/* The usual time of a class comes from each track's first few, in the window where the class first appears. */
static void list_fresh(const struct tally *tally, size_t place, fresh_transfers *fresh)
{
    const size_t first_few = 5;
    const struct rs_window *window = tally->window;
    const struct rs_summary *summary = window->summary;
    const struct rs_track *matched = &window->match->tracks.items[place];
    struct rs_track_summary *track = &summary->tracks.items[window->tracks[place]];
    bool crosses_hosts = !track->is_on_host && track->has_sizes && hosts_spanned(summary, track) > 1;
    struct rs_key key = {track->likeness, UINT64_MAX};
    size_t wanted = 0;
    for (size_t i = matched->first_instance; i < matched->first_instance + matched->instance_count; i++) {
        if (!is_measured(window, i)) {
            continue;
        }
        if (key.low != window->transfers[i].size_class) {
            key.low = window->transfers[i].size_class;
            wanted = rs_map_find(&summary->usual_transfers, key) == NULL ? first_few : 0;
        }
        if (wanted > 0) {
            const struct rs_graph_instance *instance = &tally->instances[i];
            double bytes = crosses_hosts ? rs_size_class_bytes(window->transfers[i].size_class) : 0;
            track->bandwidth =
                fmaxf(track->bandwidth, bytes >= RS_LARGE_TRANSFER ? (float)bytes / instance->transfer_ns : 0);
            wanted--;
            RS_VEC_PUSH(fresh, (struct fresh){key, instance->transfer_ns - instance->link_ns, instance->track,
                                              window->transfers[i].method, crosses_hosts});
        }
    }
}

/* Gives whether there were any. */
static bool learn_new_classes(const struct tally *tally)
{
    struct rs_summary *summary = tally->window->summary;
    fresh_transfers fresh = {0};
    for (size_t place = 0; place < tally->window->match->tracks.count; place++) {
        if (tally->has_new_class[place]) {
            list_fresh(tally, place, &fresh);
        }
    }
    bool has_any = fresh.count > 0;
    RS_VEC_SORT(&fresh, by_class_and_time);
    for (size_t first = 0, end = 0; first < fresh.count; first = end) {
        while (end < fresh.count &&
               memcmp(&fresh.items[first].key, &fresh.items[end].key, sizeof(struct rs_key)) == 0) {
            end++;
        }
        const struct fresh *usual = usual_among(&fresh.items[first], end - first);
        rs_map_put(&summary->usual_transfers, usual->key,
                   (int64_t)RS_MIN(usual->ns, MAX_USUAL_NS) << METHOD_BITS | usual->method);
    }
    RS_VEC_FREE(&fresh);
    return has_any;
}

/* The usual times of all its classes must be known. */
static void tally_track(const struct tally *tally, size_t place)
{
    const struct rs_window *window = tally->window;
    const struct rs_summary *summary = window->summary;
    const struct rs_track *matched = &window->match->tracks.items[place];
    uint32_t row = window->tracks[place];
    struct rs_track_summary *track = &summary->tracks.items[row];
    struct rs_key key = {track->likeness, UINT64_MAX};
    int64_t usual = 0;
    for (size_t i = matched->first_instance; i < matched->first_instance + matched->instance_count; i++) {
        const struct rs_graph_instance *instance = &tally->instances[i];
        const struct rs_transfer_sample *sample = &window->transfers[i];
        size_t bin = rs_series_bin(&summary->by_track, instance->ns);
        if (instance->link_ns > 0) {
            rs_track_row(summary, row, RS_ROW_LINK)[bin] += instance->link_ns;
        }
        if (!is_measured(window, i)) {
            continue;
        }
        if (key.low != sample->size_class) {
            key.low = sample->size_class;
            usual = *rs_map_find(&summary->usual_transfers, key);
        }
        rs_track_row(summary, row, RS_ROW_TAKEN)[bin] += instance->transfer_ns - instance->link_ns;
        rs_track_row(summary, row, RS_ROW_USUAL)[bin] += (float)(usual >> METHOD_BITS);
        if (sample->method != (uint16_t)usual) {
            track->usual_method = (uint16_t)usual;
            track->unusual_method = sample->method;
        }
    }
}

static void add_track(void *context, size_t place)
{
    const struct tally *tally = context;
    const struct rs_window *window = tally->window;
    const struct rs_track *matched = &window->match->tracks.items[place];
    struct rs_track_summary *track = &window->summary->tracks.items[window->tracks[place]];
    uint64_t known_class = UINT64_MAX;
    bool is_known = true;
    for (size_t i = matched->first_instance; i < matched->first_instance + matched->instance_count; i++) {
        const struct rs_transfer_sample *sample = &window->transfers[i];
        tally->instances[i] = graph_instance(window, i);
        if (sample->size_class == known_class || !is_measured(window, i)) {
            continue;
        }
        if (track->likeness == 0) {
            track->likeness = likeness_of(window->summary, track, sample);
            track->has_sizes = sample->size_class > 0;
            track->is_on_host = sample->is_on_host;
        }
        known_class = sample->size_class;
        is_known &=
            rs_map_find(&window->summary->usual_transfers, (struct rs_key){track->likeness, known_class}) != NULL;
    }
    tally->has_new_class[place] = !is_known;
    if (is_known) {
        tally_track(tally, place);
    }
}

static void tally_if_new(void *context, size_t place)
{
    if (((const struct tally *)context)->has_new_class[place]) {
        tally_track(context, place);
    }
}

void rs_window_tally_transfers(const struct rs_window *window)
{
    struct rs_graph *graph = &window->summary->current;
    size_t tracks = window->match->tracks.count;
    RS_VEC_RESERVE(&graph->instances, window->match->instances.count);
    struct tally tally = {window, &graph->instances.items[window->first_instance], rs_alloc(tracks, sizeof(bool))};
    graph->instances.count += window->match->instances.count;
    rs_parallel_for(tracks, add_track, &tally);
    if (learn_new_classes(&tally)) {
        rs_parallel_for(tracks, tally_if_new, &tally);
    }
    free(tally.has_new_class);
}
