#include "source/file_notes.h"

#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#define MAX_NAMED_FILES 3

typedef bool file_test(const struct rs_open_file *file);

static bool has_records(const struct rs_open_file *file)
{
    return file->origin->pieces.count > 0 || !rs_records_are_empty(&file->origin->job.records);
}

static bool has_failed(const struct rs_open_file *file)
{
    return file->failure != NULL && !file->is_archive;
}

static bool has_ended_early(const struct rs_open_file *file)
{
    return file->failure != NULL && file->is_archive;
}

static bool is_unread(const struct rs_open_file *file)
{
    return file->unread != NULL && file->failure == NULL;
}

static bool has_format(const struct rs_open_file *file)
{
    return file->origin->format != NULL;
}

static bool is_stray(const struct rs_open_file *file)
{
    return file->origin->format == NULL && file->failure == NULL && !file->is_empty && !file->is_archive &&
           file->unread == NULL;
}

static bool is_empty(const struct rs_open_file *file)
{
    return file->is_empty && file->failure == NULL;
}

static bool is_copy(const struct rs_open_file *file)
{
    return file->is_copy;
}

static bool has_any(const rs_open_files *files, file_test *test)
{
    RS_VEC_FOR (file, files) {
        if (test(*file)) {
            return true;
        }
    }
    return false;
}

struct tally {
    size_t count;
    const struct rs_open_file *first;
    const char *names; /* "a, b, c and 4 more" */
};

static struct tally tally_files(const rs_open_files *files, file_test *test)
{
    struct tally tally = {0};
    RS_VEC_FOR (place, files) {
        const struct rs_open_file *file = *place;
        if (!test(file)) {
            continue;
        }
        if (++tally.count == 1) {
            tally.first = file;
            tally.names = rs_file_name(&file->listed);
        } else if (tally.count <= MAX_NAMED_FILES) {
            tally.names = rs_intern_format("%s, %s", tally.names, rs_file_name(&file->listed));
        }
    }
    if (tally.count > MAX_NAMED_FILES) {
        tally.names =
            rs_intern_format("%s and %s more", tally.names, rs_show_count(tally.count - MAX_NAMED_FILES).text);
    }
    return tally;
}

static const char *say_unread(const struct rs_open_file *file)
{
    return rs_intern_format("%s: %s is not read; %s", rs_file_name(&file->listed), file->unread->title,
                            file->unread->advice);
}

bool rs_check_files(const rs_open_files *files, const struct rs_format *only, struct rs_error *error)
{
    if (has_any(files, has_records)) {
        return true;
    }
    struct tally failed = tally_files(files, has_any(files, has_ended_early) ? has_ended_early : has_failed);
    struct tally known = tally_files(files, has_format);
    struct tally stray = tally_files(files, is_stray);
    if (failed.count > 0) {
        return rs_fail(error, "%s", failed.first->failure);
    }
    if (known.count > 0) {
        return rs_fail(error, "the input has no %s; it has %s, for one (--source %s)", only->title,
                       known.first->origin->format->title, known.first->origin->format->name);
    }
    if (has_any(files, is_unread)) {
        return rs_fail(error, "%s", say_unread(tally_files(files, is_unread).first));
    }
    if (stray.count > 0) {
        return rs_fail(error, "%s: unknown format; expected one of %s", stray.names, rs_format_names());
    }
    return rs_fail(error, "%s: empty", tally_files(files, is_empty).names);
}

static void note_passed_over(const rs_open_files *files, file_test *test, const char *reason, struct rs_job *job)
{
    struct tally tally = tally_files(files, test);
    if (tally.count > 0) {
        rs_job_note(job, RS_NOTE_INFO, "passed over %s file%s %s: %s", rs_show_count(tally.count).text,
                    rs_plural(tally.count), reason, tally.names);
    }
}

/* One note for each format, however many files have it. */
static void note_unread_formats(const rs_open_files *files, struct rs_job *job)
{
    struct rs_map said = {0};
    RS_VEC_FOR (file, files) {
        if (is_unread(*file) && ++*rs_map_put(&said, (struct rs_key){.low = (uintptr_t)(*file)->unread}, 0) == 1) {
            rs_job_note(job, RS_NOTE_INFO, "passed over %s", say_unread(*file));
        }
    }
    rs_map_free(&said);
}

void rs_note_unread_files(const rs_open_files *files, struct rs_job *job)
{
    struct tally failed = tally_files(files, has_failed);
    if (failed.count == 1) {
        rs_job_note(job, RS_NOTE_DOUBT, "passed over a file: %s", failed.first->failure);
    } else if (failed.count > 1) {
        rs_job_note(job, RS_NOTE_DOUBT, "passed over %s files that could not be read: %s (%s)",
                    rs_show_count(failed.count).text, failed.names, failed.first->failure);
    }
    struct tally cut = tally_files(files, has_ended_early);
    if (cut.count > 0) {
        rs_job_note(job, RS_NOTE_DOUBT, "%s; kept the files before that%s", cut.first->failure,
                    cut.count > 1 ? rs_intern_format(", and likewise in each of %s", cut.names) : "");
    }
    note_unread_formats(files, job);
    note_passed_over(files, is_stray, "of unknown format", job);
    note_passed_over(files, is_empty, "of no length", job);
    note_passed_over(files, is_copy, "that another duplicates", job);
}

static bool is_trace(const struct rs_open_file *file)
{
    return file->rsc != NULL;
}

/* An archive beside a trace is taken for a copy of it. */
void rs_note_unfollowed_files(const rs_open_files *changed, const rs_open_files *all, struct rs_job *job)
{
    RS_VEC_FOR (place, changed) {
        struct rs_open_file *file = *place;
        if (file->failure != NULL) {
            rs_job_note(job, RS_NOTE_DOUBT, "%s", file->failure);
        } else if (file->is_encoded && !has_any(all, is_trace)) {
            rs_job_note(job, RS_NOTE_DOUBT, "%s: left out, as a compressed or UTF-16 file cannot be followed",
                        file->listed.path);
        }
        file->failure = NULL;
    }
}
