#include "assemble/job_records.h"

#include "assemble/logs.h"
#include "base/hash.h"

/* A parent may note the start of its child after the child has begun to record. */
#define START_SLACK (RS_SECOND / 2)
/* How long after a worker has ended its peers may still be starting. */
#define LONGEST_START_UP (120 * RS_SECOND)

enum trait {
    RANK,
    PID,
    ORIGIN
};

struct run_index {
    rs_runs *runs;
    struct rs_records *strays;
    struct rs_map began; /* a run and a trait of one of its processes, to when that began */
    struct rs_map given; /* the records that a run has, since an export may lie beside the files it was made from */
};

static struct rs_key key_of(const struct rs_run *run, enum trait trait, const void *owner, int64_t value)
{
    return (struct rs_key){rs_hash_mix((uintptr_t)run, 0) ^ (uintptr_t)owner, (uint64_t)value << 2 | trait};
}

static void index_process(struct run_index *index, const struct rs_run *run, const struct rs_process *process)
{
    const struct rs_identity *who = &process->who;
    int64_t began_ns = who->began_ns != RS_NO_TIME ? who->began_ns : process->span.first_ns;
    rs_map_put(&index->began, key_of(run, RANK, NULL, who->rank), began_ns);
    rs_map_put(&index->began, key_of(run, PID, who->host, who->pid), began_ns);
    RS_VEC_FOR (piece, &process->pieces) {
        rs_map_put(&index->began, key_of(run, ORIGIN, (*piece)->origin, 0), began_ns);
    }
}

static void index_runs(struct run_index *index)
{
    RS_VEC_FOR (run, index->runs) {
        RS_VEC_FOR (recording, &run->recordings) {
            RS_VEC_FOR (process, &(*recording)->processes) {
                index_process(index, run, *process);
            }
        }
    }
}

static bool is_during(struct rs_span life, int64_t ns)
{
    return ns != RS_NO_TIME && (life.first_ns == RS_NO_TIME || ns >= life.first_ns - START_SLACK) &&
           (life.last_ns == RS_NO_TIME || ns <= life.last_ns);
}

/* How well a worker fits a run: 0 for not at all. One that left no record ended about when its peers began. */
static int fit_of_worker(const struct run_index *index, const struct rs_run *run, const struct rs_termination *worker)
{
    struct rs_span life = {worker->start_ns, worker->end_ns};
    struct rs_span span = run->recordings.items[0]->span;
    const int64_t *by_pid = rs_map_find(&index->began, key_of(run, PID, worker->host, worker->pid));
    const int64_t *by_rank = rs_map_find(&index->began, key_of(run, RANK, NULL, worker->rank));
    if (by_pid != NULL && is_during(life, *by_pid)) {
        return 3;
    }
    if (by_rank != NULL) {
        return is_during(life, *by_rank) ? 2 : 0;
    }
    return span.last_ns >= life.first_ns && rs_span_distance(span, life) <= LONGEST_START_UP;
}

/* Of runs that fit equally, a worker goes to the first. */
static struct rs_run *run_of_worker(const struct run_index *index, const struct rs_termination *worker)
{
    struct rs_run *best = NULL;
    int best_fit = 0;
    RS_VEC_FOR (run, index->runs) {
        int fit = fit_of_worker(index, run, worker);
        best = fit > best_fit ? run : best;
        best_fit = RS_MAX(fit, best_fit);
    }
    return best;
}

/* The last that it overlaps. So a command that made several attempts ended with the last of them. */
static struct rs_run *run_at(const struct run_index *index, struct rs_span time)
{
    struct rs_run *last = NULL;
    RS_VEC_FOR (run, index->runs) {
        struct rs_span span = run->recordings.items[0]->span;
        last = rs_span_distance(span, time) == 0 && (time.last_ns == RS_NO_TIME || span.first_ns <= time.last_ns)
                   ? run
                   : last;
    }
    return last;
}

static struct rs_run *run_of_record(const struct run_index *index, const struct rs_kind *kind, const void *record)
{
    if (kind->id != RS_KIND_termination) {
        return run_at(index, (struct rs_span){rs_record_time(kind, record), rs_record_end(kind, record)});
    }
    const struct rs_termination *ended = record;
    return ended->role == RS_PROCESS_WORKER ? run_of_worker(index, ended)
                                            : run_at(index, (struct rs_span){ended->start_ns, ended->end_ns});
}

/* NULL unless the origin's ranks are all of one run. */
static struct rs_run *run_of_origin(const struct run_index *index, const struct rs_origin *origin)
{
    struct rs_run *found = NULL;
    size_t count = 0;
    RS_VEC_FOR (run, index->runs) {
        if (rs_map_find(&index->began, key_of(run, ORIGIN, origin, 0)) != NULL) {
            found = run;
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

static uint64_t hash_record(const struct rs_kind *kind, const void *record)
{
    uint64_t hash = kind->id;
    RS_FOR_FIELDS (field, kind) {
        bool is_text = rs_field_is_text(field);
        hash = rs_hash_mix(hash, is_text ? (uintptr_t)rs_field_text(field, record)
                                         : (uint64_t)rs_field_number(field, record));
    }
    return hash;
}

static void share_out(struct run_index *index, const struct rs_origin *origin, const struct rs_kind *kind)
{
    struct rs_run *own = run_of_origin(index, origin);
    for (size_t i = 0; i < rs_records_count(&origin->job.records, kind); i++) {
        const void *record = rs_records_at(&origin->job.records, kind, i);
        struct rs_run *run = own != NULL ? own : run_of_record(index, kind, record);
        if (++*rs_map_put(&index->given, (struct rs_key){(uintptr_t)run, hash_record(kind, record)}, 0) == 1) {
            rs_records_add(run != NULL ? &run->records : index->strays, kind, record);
        }
    }
}

/* A log's lines stay together. One that names no rank has no run of its own, and the newest such is kept. */
static void share_out_log(const struct run_index *index, const struct rs_origin *origin)
{
    struct rs_run *run = run_of_origin(index, origin);
    for (size_t i = 0; origin->pieces.count == 0 && i < index->runs->count; i++) {
        run = rs_log_shows_run(&origin->job, index->runs->items[i].recordings.items[0]) ? &index->runs->items[i] : run;
    }
    if (run == NULL) {
        index->strays->lists[RS_KIND_log_line].count = 0;
    }
    rs_records_append(run != NULL ? &run->records : index->strays, &origin->job.records);
}

void rs_share_out_job_records(const rs_origins *origins, rs_runs *runs, struct rs_records *strays)
{
    struct run_index index = {runs, strays};
    RS_VEC_FOR (origin, origins) {
        if (rs_records_are_empty(&(*origin)->job.records)) {
            continue;
        }
        if (index.began.count == 0) {
            index_runs(&index);
        }
        if (rs_is_log((*origin)->format)) {
            share_out_log(&index, *origin);
            continue;
        }
        RS_FOR_KINDS (kind) {
            share_out(&index, *origin, kind);
        }
    }
    rs_map_free(&index.began);
    rs_map_free(&index.given);
}
