#include "read/profile/ranks.h"

#include "base/map.h"
#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "read/pytorch.h"

/* The ranks that lack a number, and the numbers that others have. */
struct rank_numbering {
    RS_VEC(struct rs_rank *) unnumbered;
    struct rs_map taken;
};

static bool take_number(struct rank_numbering *numbering, int32_t number)
{
    return ++*rs_map_put(&numbering->taken, (struct rs_key){.low = (uint64_t)number}, 0) == 1;
}

static struct rank_numbering read_numbering(struct rs_job *job)
{
    struct rank_numbering numbering = {0};
    RS_VEC_FOR (rank, &job->ranks) {
        if ((*rank)->who.rank != RS_UNKNOWN) {
            take_number(&numbering, (*rank)->who.rank);
        } else {
            RS_VEC_PUSH(&numbering.unnumbered, *rank);
        }
    }
    return numbering;
}

static void free_numbering(struct rank_numbering *numbering)
{
    RS_VEC_FREE(&numbering->unnumbered);
    rs_map_free(&numbering->taken);
}

static void give_number(struct rs_rank *rank, int32_t number)
{
    rank->who.rank = number;
    rank->who.rank_source = RS_RANK_GUESSED;
}

/* A folder's name counts only where there are others to tell it from. */
static int32_t rank_in_path(const struct rs_job *job, const char *path)
{
    return rs_torch_rank_in_name(job->ranks.count > 1 ? path : basename(path));
}

static void number_by_path(struct rs_job *job)
{
    struct rank_numbering numbering = read_numbering(job);
    bool distinct = numbering.unnumbered.count > 0;
    RS_VEC_FOR (rank, &numbering.unnumbered) {
        int32_t number = rank_in_path(job, (*rank)->path);
        distinct &= number != RS_UNKNOWN && take_number(&numbering, number);
    }
    if (distinct) {
        RS_VEC_FOR (rank, &numbering.unnumbered) {
            give_number(*rank, rank_in_path(job, (*rank)->path));
        }
        rs_job_note(job, RS_NOTE_INFO, "a trace that does not state its rank has it inferred from its file's name");
    }
    free_numbering(&numbering);
}

static int by_place(const void *a, const void *b)
{
    const struct rs_rank *left = *(struct rs_rank *const *)a;
    const struct rs_rank *right = *(struct rs_rank *const *)b;
    const int orders[] = {
        strverscmp(left->who.host != NULL ? left->who.host : "", right->who.host != NULL ? right->who.host : ""),
        RS_COMPARE(left->who.device, right->who.device),
        strverscmp(left->path, right->path),
        RS_COMPARE(left->who.pid, right->who.pid),
    };
    return RS_FIRST_ORDER(orders);
}

static void number_by_order(struct rs_job *job)
{
    struct rank_numbering numbering = read_numbering(job);
    size_t given = 0;
    int32_t number = 0;
    RS_VEC_SORT(&numbering.unnumbered, by_place);
    RS_VEC_FOR (rank, &numbering.unnumbered) {
        if ((*rank)->ops.count > 0 && job->ranks.count > 1) {
            while (!take_number(&numbering, number)) {
                number++;
            }
            give_number(*rank, number);
            given++;
        }
    }
    if (given > 0) {
        rs_job_note(job, RS_NOTE_DOUBT,
                    "inferred the rank of %zu trace%s from the order of host, GPU and file name; "
                    "these numbers may not be the launcher's",
                    given, rs_plural((int64_t)given));
    }
    free_numbering(&numbering);
}

static void note_silent_traces(struct rs_job *job)
{
    const char *first = NULL;
    int64_t count = 0;
    RS_VEC_FOR (rank, &job->ranks) {
        if ((*rank)->ops.count == 0 && count++ == 0) {
            first = (*rank)->path;
        }
    }
    if (count == 1) {
        rs_job_note(job, RS_NOTE_DOUBT, "%s: no NCCL or RCCL kernel and no gloo operation was found", first);
    } else if (count > 1) {
        rs_job_note(job, RS_NOTE_DOUBT,
                    "no NCCL or RCCL kernel and no gloo operation was found in %s traces, such as %s",
                    rs_show_count(count).text, first);
    }
}

void rs_profile_number_ranks(struct rs_job *job, const struct rs_read_options *options RS_UNUSED)
{
    note_silent_traces(job);
    number_by_path(job);
    number_by_order(job);
}
