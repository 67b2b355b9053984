/* Sets each transfer beside the usual time for its like, and adds both to the summary. */
#include "analyse/slow/window.h"

#define METHOD_BITS 16
#define MAX_USUAL_NS 1e14

/* A transfer of a class whose usual time is not yet known. */
struct fresh {
    struct rs_key key;
    float ns;
    uint32_t track;
    uint16_t method;
    bool crosses_hosts; /* on a GPU, and with a known size */
};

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

/* NULL unless it was measured. Without every member, the shortest duration may still be mostly waiting. */
static const struct rs_graph_instance *measured_instance(const struct rs_window *window, size_t place)
{
    const struct rs_graph_instance *instance =
        &window->summary->current.instances.items[window->first_instance + place];
    return window->transfers[place].call != 0 && instance->last_slot != RS_UNKNOWN ? instance : NULL;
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
static void learn_new_classes(const struct rs_window *window)
{
    const size_t first_few = 5;
    struct rs_summary *summary = window->summary;
    RS_VEC(struct fresh) fresh = {0};
    struct rs_key key = {0};
    size_t wanted = 0;
    for (size_t i = 0; i < window->match->instances.count; i++) {
        const struct rs_graph_instance *instance = measured_instance(window, i);
        if (instance == NULL) {
            continue;
        }
        const struct rs_transfer_sample *sample = &window->transfers[i];
        struct rs_track_summary *track = &summary->tracks.items[instance->track];
        if (track->likeness == 0) {
            track->likeness = likeness_of(summary, track, sample);
            track->has_sizes = sample->size_class > 0;
            track->is_on_host = sample->is_on_host;
            key = (struct rs_key){0};
        }
        if (key.high != track->likeness || key.low != sample->size_class) {
            key = (struct rs_key){track->likeness, sample->size_class};
            wanted = rs_map_find(&summary->usual_transfers, key) == NULL ? first_few : 0;
        }
        if (wanted > 0) {
            wanted--;
            bool crosses_hosts = !track->is_on_host && track->has_sizes && hosts_spanned(summary, track) > 1;
            RS_VEC_PUSH(&fresh, (struct fresh){key, instance->transfer_ns - instance->link_ns, instance->track,
                                               sample->method, crosses_hosts});
        }
    }
    RS_VEC_SORT(&fresh, by_class_and_time);
    for (size_t first = 0, end = 0; first < fresh.count; first = end) {
        while (end < fresh.count && memcmp(&fresh.items[first].key, &fresh.items[end].key, sizeof key) == 0) {
            end++;
        }
        const struct fresh *usual = usual_among(&fresh.items[first], end - first);
        rs_map_put(&summary->usual_transfers, usual->key,
                   (int64_t)RS_MIN(usual->ns, MAX_USUAL_NS) << METHOD_BITS | usual->method);
    }
    RS_VEC_FREE(&fresh);
}

void rs_window_tally_transfers(const struct rs_window *window)
{
    struct rs_summary *summary = window->summary;
    struct rs_key key = {0};
    int64_t usual = 0;
    learn_new_classes(window);
    for (size_t i = 0; i < window->match->instances.count; i++) {
        const struct rs_graph_instance *instance = &summary->current.instances.items[window->first_instance + i];
        size_t bin = rs_series_bin(&summary->by_track, instance->ns);
        rs_track_row(summary, instance->track, RS_ROW_LINK)[bin] += instance->link_ns;
        if (measured_instance(window, i) == NULL) {
            continue;
        }
        const struct rs_transfer_sample *sample = &window->transfers[i];
        struct rs_track_summary *track = &summary->tracks.items[instance->track];
        if (key.high != track->likeness || key.low != sample->size_class) {
            key = (struct rs_key){track->likeness, sample->size_class};
            usual = *rs_map_find(&summary->usual_transfers, key);
        }
        rs_track_row(summary, instance->track, RS_ROW_TAKEN)[bin] += instance->transfer_ns - instance->link_ns;
        rs_track_row(summary, instance->track, RS_ROW_USUAL)[bin] += (float)(usual >> METHOD_BITS);
        if (sample->method != (uint16_t)usual) {
            track->usual_method = (uint16_t)usual;
            track->unusual_method = sample->method;
        }
    }
}
