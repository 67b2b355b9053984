/* A follower that sweeps its strings at every look shows and finds what one that never sweeps does. */
#include "assemble/follow.h"
#include "base/files.h"
#include "model/strings.h"
#include "sim/sim.h"
#include "source/files.h"
#include "unit.h"
#include "write/ndjson.h"
#include "write/rsc.h"
#include "write/verdict.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOOKS 6
#define FOLDER_PATTERN "/tmp/rankscope-sweep-XXXXXX"

typedef void rank_writer(struct rs_out *out, const struct rs_job *job, size_t slot);

static void put_ndjson_file(struct rs_out *out, const struct rs_job *job, size_t slot)
{
    struct rs_job one = *job;
    one.ranks.items += slot;
    one.ranks.count = 1;
    rs_write_ndjson(out, &one);
}

/* Each text is in that one place, so nothing else keeps it. Failures are left to the simulator. */
static void add_a_record_of_each_kind(struct rs_rank *rank, int64_t ns)
{
    RS_FOR_KINDS (kind) {
        if (kind->owner != RS_OF_RANK || kind->id == RS_KIND_gap || kind->id == RS_KIND_step ||
            kind->id == RS_KIND_failure) {
            continue;
        }
        union rs_any_record record = rs_blank_record(kind);
        RS_FOR_FIELDS (field, kind) {
            if (rs_field_is_text(field)) {
                rs_field_set_text(field, &record, rs_intern_format("%s %s %d", kind->name, field->key, rank->who.rank));
            } else if (field->type == RS_TYPE_TIME) {
                rs_field_set_number(field, &record, ns);
            }
        }
        rs_records_add(&rank->records, kind, &record);
    }
}

static void add_texts(struct rs_rank *rank)
{
    int32_t number = rank->who.rank;
    rs_rank_join(rank, &(struct rs_membership){rs_intern_format("only %d is in it", number), NULL, 0, 1});
    for (size_t i = 0; i < rank->ops.count; i++) {
        struct rs_op *op = &rank->ops.items[i];
        struct rs_detail detail = {.stack = rs_intern_format("rank%d.py:%zu in step", number, i)};
        op->detail = op->detail == 0 && i % LOOKS == 0 ? rs_rank_add_detail(rank, &detail) : op->detail;
    }
    add_a_record_of_each_kind(rank, rs_rank_op_span(rank).last_ns);
}

/* Strings that nothing points to make a sweep due, and take the memory of any that the last one freed. */
static void make_a_sweep_due(void)
{
    for (int i = 0; !rs_intern_sweep_is_due(); i++) {
        rs_intern_format("%*d", i % 40, i);
    }
}

static void look_and_tell(struct rs_follower *follower, struct rs_out *told)
{
    make_a_sweep_due();
    rs_follow_poll(follower, 0, -1);
    make_a_sweep_due();
    rs_follow_poll(follower, 0, -1);
    RS_VEC_FOR (live, &follower->runs) {
        /* These go by the clock. */
        (*live)->recent.is_running = false;
        (*live)->recent.notes.count = 0;
        struct rs_diagnosis diagnosis;
        rs_live_run_diagnose(*live, RS_DEFAULT_MIN_LOSS, &diagnosis);
        rs_put_verdict_json(told, &diagnosis);
        rs_diagnosis_free(&diagnosis);
        rs_write_ndjson(told, &(*live)->recent);
        RS_VEC_FOR (comm, &(*live)->recent.comms) {
            rs_printf(told, "%s\n", rs_comm_label(comm));
        }
    }
}

static void append_part(const char *path, const struct rs_out *content, size_t look)
{
    size_t from = content->length * look / LOOKS;
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, S_IRWXU);
    assert_true(rs_write_all(fd, content->data + from, content->length * (look + 1) / LOOKS - from));
    close(fd);
}

/* The files grow, and then the first is deleted. The follower has its own pool, apart from the job's. */
static struct rs_out follow(const struct rs_job *job, const struct rs_out *contents, bool sweeps)
{
    struct rs_strings *outer = rs_strings_in_use();
    struct rs_strings *pool = rs_strings_new();
    rs_strings_use(pool);
    char folder[] = FOLDER_PATTERN;
    struct rs_file_options files = {(char *[]){mkdtemp(folder)}, 1, .follows = true, .skims = true};
    struct rs_follow_options options = {.live = {RS_DEFAULT_DIAGNOSE_OPTIONS, RS_SECOND}};
    struct rs_follower *follower = rs_follow_open(rs_file_source(&files), &options);
    follower->earlier_strings = sweeps ? 0 : SIZE_MAX;
    struct rs_out told = {0};
    for (size_t look = 0; look < LOOKS; look++) {
        for (size_t slot = 0; slot < job->ranks.count; slot++) {
            append_part(rs_intern_format("%s/%zu", folder, slot), &contents[slot], look);
        }
        look_and_tell(follower, &told);
    }
    for (size_t slot = 0; slot < job->ranks.count; slot++) {
        unlink(rs_intern_format("%s/%zu", folder, slot));
        if (slot == 0) {
            look_and_tell(follower, &told);
            look_and_tell(follower, &told);
        }
    }
    rs_follow_close(follower);
    rmdir(folder);
    rs_strings_use(outer);
    rs_strings_free(pool);
    return told;
}

static void compare_followers(const struct rs_sim_spec *spec, rank_writer *put, const char *expected)
{
    struct rs_job job = {0};
    struct rs_sim_truth truth;
    assert_true(rs_simulate(spec, &job, &truth, &(struct rs_error){0}));
    RS_VEC_FOR (rank, &job.ranks) {
        add_texts(*rank);
    }
    rs_job_seal(&job);
    struct rs_out *contents = rs_alloc(job.ranks.count, sizeof *contents);
    for (size_t slot = 0; slot < job.ranks.count; slot++) {
        put(&contents[slot], &job, slot);
    }
    struct rs_out kept = follow(&job, contents, false);
    struct rs_out swept = follow(&job, contents, true);
    assert_non_null(strstr(rs_out_text(&kept), expected));
    assert_non_null(strstr(rs_out_text(&kept), "sample stack 1"));
    assert_int_equal(strcmp(rs_out_text(&kept), rs_out_text(&swept)), 0);
    rs_out_free(&kept);
    rs_out_free(&swept);
    for (size_t slot = 0; slot < job.ranks.count; slot++) {
        rs_out_free(&contents[slot]);
    }
    free(contents);
    rs_sim_truth_free(&truth);
    rs_job_free(&job);
}

static struct rs_sim_spec small_job(enum rs_sim_fault fault)
{
    struct rs_sim_spec spec = rs_sim_default_spec();
    spec.tensor = spec.data = 2;
    spec.pipeline = 1;
    spec.layers = 4;
    spec.steps = 40;
    spec.cost = 0.3;
    spec.fault = fault;
    return spec;
}

UNIT_TEST(a_late_rank)
{
    struct rs_sim_spec spec = small_job(RS_SIM_LATE_DEVICE);
    compare_followers(&spec, rs_put_rsc_file, "\"late_rank\"");
}

UNIT_TEST(a_hang_in_ndjson)
{
    struct rs_sim_spec spec = small_job(RS_SIM_NEVER_ENQUEUED);
    compare_followers(&spec, put_ndjson_file, "\"never_enqueued\"");
}

UNIT_TEST(an_exception)
{
    struct rs_sim_spec spec = small_job(RS_SIM_EXCEPTION);
    spec.endings = true;
    compare_followers(&spec, rs_put_rsc_file, "\"dead_rank\"");
}

UNIT_TEST(a_slow_link)
{
    struct rs_sim_spec spec = small_job(RS_SIM_SLOW_LINK);
    spec.tensor = RS_SIM_HOST_RANKS;
    spec.layers = 1;
    spec.links = true;
    compare_followers(&spec, rs_put_rsc_file, "\"slow_link\"");
}

UNIT_TEST(a_communicator_outlives_its_members)
{
    size_t earlier = rs_intern_count();
    struct rs_job job = {0};
    rs_rank_join(rs_job_add_rank(&job), &(struct rs_membership){"left behind", NULL, 0, 1});
    rs_job_seal(&job);
    job.window++;
    rs_rank_free(job.ranks.items[--job.ranks.count]);
    rs_job_seal(&job);
    rs_job_keep_strings(&job);
    rs_intern_sweep(earlier);
    assert_int_equal(rs_intern_count(), earlier + 1);
    assert_string_equal(job.comms.items[0].id, "left behind");
    rs_job_free(&job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_rank),
        cmocka_unit_test(a_hang_in_ndjson),
        cmocka_unit_test(an_exception),
        cmocka_unit_test(a_slow_link),
        cmocka_unit_test(a_communicator_outlives_its_members),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
