#include "source/samples.h"

/* Of each sampled kind, in all origins together. */
#define MOST_SAMPLES ((size_t)1 << 22)
#define LEAST_SAMPLES_OF_A_PIECE ((size_t)256)

bool rs_kind_is_sampled(const struct rs_kind *kind)
{
    return kind->id == RS_KIND_sample || kind->id == RS_KIND_counter;
}

size_t rs_samples_to_keep(size_t origin_count)
{
    return RS_MAX(MOST_SAMPLES / origin_count, LEAST_SAMPLES_OF_A_PIECE);
}

void rs_note_dropped_samples(struct rs_job *job)
{
    rs_job_note(job, RS_NOTE_INFO,
                "the trace is long, so only each file's last stacks and counters were kept; see --since and --until");
}
