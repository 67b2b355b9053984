#include "clickhouse/fetch/fetch.h"

#include "clickhouse/fetch/rebuild.h"
#include "clickhouse/fetch/spool.h"
#include "clickhouse/schema.h"

/* The loader measures a run's span a little differently. */
#define WINDOW_SLACK_NS (2 * RS_SECOND)

/* The latest that any run can have begun. */
static int64_t latest_beginning(const rs_ch_pieces *pieces)
{
    int64_t latest_ns = RS_NO_TIME;
    RS_VEC_FOR (piece, pieces) {
        latest_ns = piece->has_earlier ? latest_ns : RS_MAX(latest_ns, piece->span.first_ns);
    }
    return latest_ns;
}

/* Times that count from a run's start or end depend on which run the loader will choose, so this covers any. */
static struct rs_span window_for(const struct rs_load_request *request, const rs_ch_pieces *pieces)
{
    struct rs_span job = rs_ch_pieces_span(pieces);
    bool since_is_unsure = request->since.base == RS_MOMENT_FROM_END && request->run != NULL;
    int64_t since_ns = since_is_unsure ? RS_NO_TIME : rs_moment_resolve(request->since, job);
    int64_t until_ns = rs_moment_resolve(request->until, (struct rs_span){latest_beginning(pieces), job.last_ns});
    return (struct rs_span){since_ns != RS_NO_TIME ? since_ns - WINDOW_SLACK_NS : RS_NO_TIME,
                            until_ns != RS_NO_TIME ? until_ns + WINDOW_SLACK_NS : RS_NO_TIME};
}

bool rs_ch_fetch(struct rs_ch_server *server, const char *job, struct rs_load_request *request,
                 struct rs_ch_fetched *fetched, struct rs_job *notes, struct rs_error *error)
{
    rs_ch_pieces pieces = {0};
    bool fine = rs_ch_pieces_ask(server, job, &pieces, error);
    fetched->folder = fine ? rs_spool_open(error) : NULL;
    fine = fetched->folder != NULL && rs_ch_rebuild(server, job, &pieces, window_for(request, &pieces), notes, error);
    if (fine) {
        rs_ch_pieces_note_lag(&pieces, notes);
    }
    rs_ch_pieces_free(&pieces);
    request->paths = &fetched->folder;
    request->path_count = 1;
    return fine;
}

/* An option on the command line stands. */
static bool take_moment(const char *name, const char *text, struct rs_moment *moment, struct rs_error *error)
{
    return text == NULL || moment->base != RS_MOMENT_UNSET || rs_moment_parse(text, moment, error) ||
           rs_fail(error, "%s in the URL: %s", name, error->message);
}

bool rs_ch_fetch_if_url(struct rs_load_request *request, struct rs_ch_fetched *fetched, struct rs_job *notes,
                        struct rs_error *error)
{
    bool has_url = false;
    for (size_t i = 0; i < request->path_count; i++) {
        has_url |= rs_is_url(request->paths[i]);
    }
    if (!has_url || request->path_count > 1) {
        return !has_url || rs_fail(error, "a ClickHouse URL must be the only input");
    }
    struct rs_ch_url url;
    if (!rs_ch_url_parse(request->paths[0], &url, error) || !take_moment("since", url.since, &request->since, error) ||
        !take_moment("until", url.until, &request->until, error)) {
        return false;
    }
    struct rs_ch_server server;
    bool fine = rs_ch_open(&server, &url, error) && rs_ch_check_schema(&server, error) &&
                rs_ch_fetch(&server, url.job, request, fetched, notes, error);
    rs_ch_close(&server);
    return fine;
}

void rs_ch_fetched_free(struct rs_ch_fetched *fetched)
{
    if (fetched->folder != NULL) {
        rs_spool_close();
        fetched->folder = NULL;
    }
}
