#include "cli/control_client.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/intern.h"
#include "base/text.h"
#include "format/rank_list.h"
#include "source/writers.h"

#include <dirent.h>
#include <unistd.h>

/* A running process writes every second. The rest allows for a shared file system's caches and clock. */
#define SILENT_FOR_NS (120 * RS_SECOND)
/* A process makes its folder and writes its first block a moment after it starts. */
#define FIRST_WRITE_NS (500 * RS_MS)
/* Beyond the time in which every process has looked for the request. */
#define TIME_TO_ANSWER_NS (2 * RS_SECOND)
#define FIRST_POLL_NS (200 * RS_US)
#define LONGEST_POLL_NS (50 * RS_MS)

static int by_rank(const void *a, const void *b)
{
    return RS_COMPARE(((const struct rs_rank_answer *)a)->rank, ((const struct rs_rank_answer *)b)->rank);
}

static struct rs_rank_answer *place_of(rs_rank_answers *ranks, int32_t rank)
{
    struct rs_rank_answer wanted = {.rank = rank};
    struct rs_rank_answer *found =
        ranks->count > 0 ? bsearch(&wanted, ranks->items, ranks->count, sizeof wanted, by_rank) : NULL;
    if (found != NULL) {
        return found;
    }
    RS_VEC_PUSH(ranks, wanted);
    size_t at = ranks->count - 1;
    for (; at > 0 && ranks->items[at - 1].rank > rank; at--) {
        ranks->items[at] = ranks->items[at - 1];
    }
    ranks->items[at] = wanted;
    return &ranks->items[at];
}

static bool find_addressed(const char *folder, const struct rs_control_request *request, rs_rank_answers *ranks,
                           int32_t *world_size, struct rs_error *error)
{
    rs_writers writers = {0};
    bool may_ask = rs_find_writers(folder, rs_unix_ns() - SILENT_FOR_NS, &writers, error);
    RS_VEC_FOR (writer, &writers) {
        if (writer->has_exited || (request->ranks != NULL && !rs_rank_list_has(request->ranks, writer->who.rank))) {
            continue;
        }
        if (writer->owner != geteuid()) {
            may_ask = rs_fail(error, "%s: the job belongs to user %d, and only its owner can change it", folder,
                              (int)writer->owner);
        }
        place_of(ranks, writer->who.rank);
        *world_size = RS_MAX(*world_size, writer->who.world_size);
    }
    RS_VEC_FREE(&writers);
    return may_ask;
}

static void take_answer(const char *path, int64_t id, rs_rank_answers *ranks)
{
    struct rs_out text = {0};
    struct rs_control_answer answer;
    struct rs_error ignored;
    if (rs_read_file(path, RS_CONTROL_MAX_BYTES, &text, &ignored) &&
        rs_control_parse_answer((char *)rs_out_text(&text), &answer, &ignored) && answer.id == id) {
        for (char *next = (char *)answer.ranks; *next != '\0'; next += strcspn(next, ","), next += *next == ',') {
            int32_t rank = (int32_t)strtol(next, NULL, 10);
            *place_of(ranks, rank) =
                (struct rs_rank_answer){rank, true, (unsigned)answer.details, (unsigned)answer.refused};
        }
    }
    unlink(path);
    rs_out_free(&text);
}

/* True once every rank has answered. */
static bool take_answers(const char *answers, int64_t id, rs_rank_answers *ranks)
{
    DIR *listing = opendir(answers);
    for (const struct dirent *entry = NULL; listing != NULL && (entry = readdir(listing)) != NULL;) {
        if (entry->d_type != DT_DIR && !rs_ends_with(entry->d_name, ".tmp")) {
            char *path = rs_format("%s/%s", answers, entry->d_name);
            take_answer(path, id, ranks);
            free(path);
        }
    }
    if (listing != NULL) {
        closedir(listing);
    }
    bool has_all = true;
    RS_VEC_FOR (rank, ranks) {
        has_all &= rank->has_answered;
    }
    return has_all;
}

static bool ask(const char *folder, const struct rs_control_request *request, int64_t wait_ns, rs_rank_answers *ranks,
                struct rs_error *error)
{
    const char *path = rs_intern_format("%s/" RS_CONTROL_REQUEST_FILE, folder);
    const char *answers = rs_intern_format("%s/" RS_CONTROL_ANSWER_FOLDER, folder);
    struct rs_out text = {0};
    rs_control_put_request(&text, request);
    bool is_sent = (text.length <= RS_CONTROL_MAX_BYTES || rs_fail(error, "the list of ranks is too long")) &&
                   rs_make_folder(answers, error) && rs_replace_file(path, text.data, text.length, error);
    rs_out_free(&text);
    int64_t deadline_ns = rs_monotonic_ns() + wait_ns;
    for (int64_t poll_ns = FIRST_POLL_NS;
         is_sent && !take_answers(answers, request->id, ranks) && rs_monotonic_ns() < deadline_ns;
         poll_ns = RS_MIN(poll_ns * 2, LONGEST_POLL_NS)) {
        rs_sleep_ns(poll_ns);
    }
    /* A rank that is reported as not having taken it must not take it later. */
    if (is_sent) {
        unlink(path);
        take_answers(answers, request->id, ranks);
        rmdir(answers);
    }
    return is_sent;
}

bool rs_send_control_request(const char *folder, const struct rs_control_request *request, int64_t *wait_ns,
                             rs_rank_answers *ranks, struct rs_error *error)
{
    int32_t world_size = 0;
    bool may_ask = find_addressed(folder, request, ranks, &world_size, error);
    if (ranks->count == 0) {
        rs_sleep_ns(FIRST_WRITE_NS);
        may_ask = find_addressed(folder, request, ranks, &world_size, error);
    }
    if (may_ask && ranks->count == 0) {
        return rs_fail(error, "%s: no %s is tracing into this folder", folder,
                       request->ranks != NULL ? "such rank" : "running job");
    }
    if (*wait_ns == 0) {
        *wait_ns = rs_control_look_every_ns(world_size) + TIME_TO_ANSWER_NS;
    }
    return may_ask && ask(folder, request, *wait_ns, ranks, error);
}
