#include "analyse/incidents.h"
#include "sim/sim.h"
#include "unit.h"

#define MIN_LOSS 0.2
#define SETTLE_S 10
#define WINDOW_S 3

/* What the late rank costs. */
enum state {
    SOUND,
    FAINT, /* too little to open an incident, and enough to hold one */
    LATE,
    TURNS, /* the same, and a different rank each time */
    STATES
};

static struct rs_job jobs[STATES];

struct log {
    char text[64];
    int64_t second;
};

static int make_jobs(void **state RS_UNUSED)
{
    const double costs[STATES] = {0, 0.66 * MIN_LOSS, 2 * MIN_LOSS, 2 * MIN_LOSS};
    for (int i = 0; i < STATES; i++) {
        struct rs_sim_spec spec = rs_sim_default_spec();
        spec.data = i == TURNS ? 8 : 2;
        spec.layers = 2;
        spec.steps = 20;
        spec.fault = i == SOUND ? RS_SIM_NONE : i == TURNS ? RS_SIM_UNEVEN_DATA : RS_SIM_LATE_ENQUEUE;
        spec.cost = costs[i];
        struct rs_sim_truth truth;
        struct rs_error error;
        assert_true(rs_simulate(&spec, &jobs[i], &truth, &error));
        rs_sim_truth_free(&truth);
    }
    return 0;
}

static int free_jobs(void **state RS_UNUSED)
{
    for (int i = 0; i < STATES; i++) {
        rs_job_free(&jobs[i]);
    }
    return 0;
}

static void write_down(void *context, const struct rs_incident *incident RS_UNUSED, struct rs_incident_event event)
{
    struct log *log = context;
    log->text[log->second] = "OUR"[event.change];
}

static void diagnose(const void *job, double min_loss, struct rs_diagnosis *diagnosis)
{
    rs_diagnose(job, &(struct rs_diagnose_options){RS_SECOND, min_loss}, diagnosis);
}

/* One look a second, with a letter for each state. Expects 'O' where it opens and 'R' where it resolves. */
static void expect(const char *seconds, const char *expected)
{
    static const char letters[] = ".fLT";
    struct log log = {0};
    struct rs_incidents incidents = {MIN_LOSS, SETTLE_S * RS_SECOND, write_down, &log, WINDOW_S * RS_SECOND};
    for (; seconds[log.second] != '\0'; log.second++) {
        char letter = seconds[log.second];
        log.text[log.second] = ' ';
        const struct rs_job *job = &jobs[strchr(letters, letter) - letters];
        rs_incidents_look(&incidents, &(struct rs_look){diagnose, job, .now_ns = log.second * RS_SECOND});
    }
    rs_incidents_free(&incidents);
    assert_string_equal(log.text, expected);
}

UNIT_TEST(a_finding_must_last_to_open)
{
    expect("L.LL.LLLLL", /**/
           "       O  ");
}

UNIT_TEST(one_that_comes_and_goes_opens_once)
{
    expect("LLL.....L.....L...........LLL", /**/
           "  O                     R   O");
}

UNIT_TEST(a_faint_one_holds_but_does_not_open)
{
    expect("ffffLLLffffffffffff..........", /**/
           "      O                     R");
}

UNIT_TEST(ranks_must_take_turns_for_longer_than_one_burst_stays_in_the_window)
{
    expect("TTTT..TTTTTTTT", /**/
           "            O ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_finding_must_last_to_open),
        cmocka_unit_test(one_that_comes_and_goes_opens_once),
        cmocka_unit_test(a_faint_one_holds_but_does_not_open),
        cmocka_unit_test(ranks_must_take_turns_for_longer_than_one_burst_stays_in_the_window),
    };
    return cmocka_run_group_tests(tests, make_jobs, free_jobs);
}
