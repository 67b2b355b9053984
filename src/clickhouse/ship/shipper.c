#include "clickhouse/ship/shipper.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/intern.h"
#include "base/units.h"
#include "clickhouse/schema.h"
#include "model/private.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define FIRST_WAIT_NS (250 * RS_MS)
#define LONGEST_WAIT_NS (30 * RS_SECOND)
#define MOST_PIECES_IN_BATCH 4096

typedef bool attempt_function(struct rs_ch_shipper *shipper, struct rs_error *error);

/* The waits vary, so that a fleet does not come back to a restarted server all at once. */
static bool persist(struct rs_ch_shipper *shipper, attempt_function *attempt, struct rs_error *error)
{
    const struct rs_ch_ship_options *options = &shipper->options;
    int64_t waited_ns = 0;
    int64_t longest_ns =
        RS_MIN(options->follows ? RS_MAX(options->interval_ns, RS_CH_RETURN_NS / 2) : INT64_MAX, LONGEST_WAIT_NS);
    for (int64_t wait_ns = FIRST_WAIT_NS; !attempt(shipper, error); wait_ns = RS_MIN(2 * wait_ns, longest_ns)) {
        if (!shipper->server.may_recover || waited_ns >= options->retry_for_ns || *options->is_told_to_stop) {
            return false;
        }
        int64_t pause_ns = wait_ns / 2 + (int64_t)(rs_hash_mix(getpid(), rs_unix_ns()) % (uint64_t)(wait_ns / 2));
        char *warning = rs_format("%s; trying again in %s", error->message, rs_show_duration(pause_ns).text);
        options->warn(warning);
        free(warning);
        struct timespec pause = rs_timespec(pause_ns);
        nanosleep(&pause, NULL);
        waited_ns += pause_ns;
    }
    return true;
}

/* The same for every process that ships these paths from this host to this database. */
static const char *name_of_task(const struct rs_ch_shipper *shipper, char *const *paths)
{
    char text[PATH_MAX] = "";
    gethostname(text, sizeof text - 1);
    struct rs_out traits = {0};
    rs_printf(&traits, "%s\n%s\n%s", text, shipper->server.url.shown,
              shipper->options.host != NULL ? shipper->options.host : "");
    for (; *paths != NULL; paths++) {
        rs_printf(&traits, "\n%s", realpath(*paths, text) != NULL ? text : *paths);
    }
    const char *name = rs_intern_format("rankscope-ship-%016" PRIx64, rs_hash_bytes(traits.data, traits.length));
    rs_out_free(&traits);
    return name;
}

/* An abstract socket's name is a lock that needs no file and ends with the process. */
static bool lock(struct rs_ch_shipper *shipper, const char *name, struct rs_error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path + 1, name, strlen(name));
    shipper->lock_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool is_taken = bind(shipper->lock_fd, (struct sockaddr *)&address, sizeof address) != 0 && errno == EADDRINUSE;
    return !is_taken || rs_fail(error, "another `rankscope ship` on this host is loading the same paths into %s",
                                shipper->server.url.shown);
}

static bool ensure_schema(struct rs_ch_shipper *shipper, struct rs_error *error)
{
    return rs_ch_ensure_schema(&shipper->server, shipper->options.cluster, error);
}

bool rs_ch_shipper_open(struct rs_ch_shipper *shipper, const struct rs_ch_url *url, char *const *paths,
                        const struct rs_ch_ship_options *options, struct rs_error *error)
{
    *shipper = (struct rs_ch_shipper){.options = *options, .lock_fd = -1};
    rs_ch_batch_open(&shipper->batch, &shipper->server, options->retention_ns);
    if (!rs_ch_open(&shipper->server, url, error)) {
        return false;
    }
    const char *name = name_of_task(shipper, paths);
    /* A server that has never answered is more likely a wrong URL than a restart, unless this is a service. */
    if (!lock(shipper, name, error) ||
        !(options->follows ? persist(shipper, ensure_schema, error) : ensure_schema(shipper, error))) {
        return false;
    }
    if (shipper->server.is_outdated) {
        options->warn(rs_intern_format("%s; until the tables are updated, only operations are loaded", error->message));
    }
    /* An insert may outlive its sender. With its id, the questions about what arrived wait until it has ended. */
    shipper->server.query_id = name;
    return true;
}

void rs_ch_shipper_close(struct rs_ch_shipper *shipper)
{
    rs_ch_batch_close(&shipper->batch);
    rs_ch_close(&shipper->server);
    if (shipper->lock_fd >= 0) {
        close(shipper->lock_fd);
    }
}

static const char *job_of(const struct rs_ch_shipper *shipper, const struct rs_rank *rank, const char *origin)
{
    if (rank->who.job != NULL && rank->who.job[0] != '\0') {
        return rank->who.job;
    }
    char path[PATH_MAX];
    const char *name = basename(realpath(origin, path) != NULL ? path : origin);
    return rs_intern(shipper->options.job != NULL ? shipper->options.job : name);
}

void rs_ch_shipper_take(struct rs_ch_shipper *shipper, struct rs_ch_piece *piece, const char *origin)
{
    struct rs_rank *rank = piece->rank;
    const char *wanted = shipper->options.host;
    if (wanted != NULL && !piece->has_no_rank && (rank->who.host == NULL || strcmp(rank->who.host, wanted) != 0)) {
        rs_rank_free_ops(rank);
        rs_ch_piece_drop_records(piece);
        return;
    }
    if (piece->id == 0) {
        rs_ch_piece_identify(piece, piece->job != NULL ? piece->job : job_of(shipper, rank, origin));
        shipper->pieces_seen += !piece->has_no_rank;
    }
    if (shipper->server.is_outdated) {
        rs_ch_piece_drop_records(piece);
    }
    piece->drops_text = shipper->options.no_text;
    if (piece->drops_text) {
        rs_rank_drop_text(rank);
    }
    if (piece->drops_text && piece->job_records != NULL) {
        rs_records_drop_text(piece->job_records);
    }
    rs_ch_batch_add(&shipper->batch, piece);
}

static bool look_up(struct rs_ch_shipper *shipper, struct rs_error *error)
{
    return rs_ch_batch_look_up(&shipper->batch, error);
}

bool rs_ch_shipper_look_up(struct rs_ch_shipper *shipper, struct rs_error *error)
{
    bool answered = persist(shipper, look_up, error);
    rs_ch_batch_empty(&shipper->batch);
    return answered;
}

static bool send_batch(struct rs_ch_shipper *shipper, struct rs_error *error)
{
    return rs_ch_batch_send(&shipper->batch, error);
}

bool rs_ch_shipper_flush(struct rs_ch_shipper *shipper, struct rs_error *error)
{
    bool sent = persist(shipper, send_batch, error);
    rs_ch_batch_empty(&shipper->batch);
    shipper->held_ops = 0;
    return sent;
}

bool rs_ch_shipper_hold(struct rs_ch_shipper *shipper, size_t op_count, struct rs_error *error)
{
    shipper->held_ops += op_count;
    return (shipper->held_ops < (size_t)shipper->options.batch_rows &&
            shipper->batch.pieces.count < MOST_PIECES_IN_BATCH) ||
           rs_ch_shipper_flush(shipper, error);
}

void rs_ch_shipper_tidy(struct rs_ch_shipper *shipper)
{
    struct rs_error error;
    if (rs_unix_ns() - shipper->tidied_ns < RS_CH_DAY_NS) {
        return;
    }
    shipper->tidied_ns = rs_unix_ns();
    if (!rs_ch_drop_expired(&shipper->server, &error)) {
        rs_fail(&error, "expired days were not dropped: %s", error.message);
        shipper->options.warn(error.message);
    }
}

void rs_ch_shipper_warn_of(const struct rs_ch_shipper *shipper, struct rs_job *notes)
{
    RS_VEC_FOR (note, &notes->notes) {
        if (note->kind == RS_NOTE_DOUBT) {
            shipper->options.warn(note->text);
        }
    }
    rs_job_free(notes);
}
