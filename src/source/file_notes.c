#include "source/file_notes.h"

#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#define MAX_NAMED_FILES 3

/* What became of a file. */
enum outcome {
    KNOWN, /* its format is */
    FAILED,
    CUT_ARCHIVE,
    ARCHIVE,
    UNREAD, /* of a format that is recognised and not read */
    EMPTY,
    COPY,
    STRAY,
    OUTCOMES
};

struct like_files {
    size_t count;
    const struct rs_open_file *first;
    const char *names; /* "a, b, c and 4 more" */
};

static enum outcome outcome_of(const struct rs_open_file *file)
{
    if (file->failure != NULL) {
        return file->is_archive ? CUT_ARCHIVE : FAILED;
    }
    if (file->origin->format != NULL) {
        return file->is_copy ? COPY : KNOWN;
    }
    return file->is_archive ? ARCHIVE : file->unread != NULL ? UNREAD : file->is_empty ? EMPTY : STRAY;
}

static void sort_out(const rs_open_files *files, struct like_files by_outcome[OUTCOMES])
{
    RS_VEC_FOR (file, files) {
        struct like_files *like = &by_outcome[outcome_of(*file)];
        const char *name = rs_file_name(&(*file)->listed);
        if (like->count == 0) {
            *like = (struct like_files){.first = *file, .names = name};
        } else if (like->count < MAX_NAMED_FILES) {
            like->names = rs_intern_format("%s, %s", like->names, name);
        }
        like->count++;
    }
    for (struct like_files *like = by_outcome; like < by_outcome + OUTCOMES; like++) {
        if (like->count > MAX_NAMED_FILES) {
            like->names =
                rs_intern_format("%s and %s more", like->names, rs_show_count(like->count - MAX_NAMED_FILES).text);
        }
    }
}

static const char *say_unread(const struct rs_open_file *file)
{
    return rs_intern_format("%s: %s is not read; %s", rs_file_name(&file->listed), file->unread->title,
                            file->unread->advice);
}

static bool fail_for_no_record(const struct like_files *by_outcome, const struct rs_format *only,
                               struct rs_error *error)
{
    const struct like_files *failed = &by_outcome[by_outcome[CUT_ARCHIVE].count > 0 ? CUT_ARCHIVE : FAILED];
    if (failed->count > 0) {
        return rs_fail(error, "%s", failed->first->failure);
    }
    if (by_outcome[KNOWN].count > 0) {
        const struct rs_format *other = by_outcome[KNOWN].first->origin->format;
        return rs_fail(error, "the input has no %s; it has %s, for one (--source %s)", only->title, other->title,
                       other->name);
    }
    if (by_outcome[UNREAD].count > 0) {
        return rs_fail(error, "%s", say_unread(by_outcome[UNREAD].first));
    }
    if (by_outcome[STRAY].count > 0) {
        return rs_fail(error, "%s: unknown format; expected one of %s", by_outcome[STRAY].names, rs_format_names());
    }
    return rs_fail(error, "%s: empty", by_outcome[EMPTY].names);
}

static void note_failures(struct like_files failed, struct like_files cut, struct rs_job *job)
{
    if (failed.count == 1) {
        rs_job_note(job, RS_NOTE_DOUBT, "passed over a file: %s", failed.first->failure);
    } else if (failed.count > 1) {
        rs_job_note(job, RS_NOTE_DOUBT, "passed over %s files that could not be read: %s (%s)",
                    rs_show_count(failed.count).text, failed.names, failed.first->failure);
    }
    if (cut.count > 0) {
        rs_job_note(job, RS_NOTE_DOUBT, "%s; kept the files before that%s", cut.first->failure,
                    cut.count > 1 ? rs_intern_format(", and likewise in each of %s", cut.names) : "");
    }
}

static void note_passed_over(struct like_files like, const char *reason, struct rs_job *job)
{
    if (like.count > 0) {
        rs_job_note(job, RS_NOTE_INFO, "passed over %s file%s %s: %s", rs_show_count(like.count).text,
                    rs_plural(like.count), reason, like.names);
    }
}

bool rs_account_for_files(const rs_open_files *files, const struct rs_format *only, struct rs_job *job,
                          struct rs_error *error)
{
    struct like_files by_outcome[OUTCOMES] = {0};
    sort_out(files, by_outcome);
    note_failures(by_outcome[FAILED], by_outcome[CUT_ARCHIVE], job);
    bool has_records = false;
    struct rs_map said = {0};
    RS_VEC_FOR (file, files) {
        has_records |= (*file)->origin->pieces.count > 0 || !rs_records_are_empty(&(*file)->origin->job.records);
        if (outcome_of(*file) == UNREAD &&
            ++*rs_map_put(&said, (struct rs_key){.low = (uintptr_t)(*file)->unread}, 0) == 1) {
            rs_job_note(job, RS_NOTE_INFO, "passed over %s", say_unread(*file));
        }
    }
    rs_map_free(&said);
    note_passed_over(by_outcome[STRAY], "of unknown format", job);
    note_passed_over(by_outcome[EMPTY], "of no length", job);
    note_passed_over(by_outcome[COPY], "that another duplicates", job);
    return has_records || fail_for_no_record(by_outcome, only, error);
}

static bool has_a_trace(const rs_open_files *files)
{
    RS_VEC_FOR (file, files) {
        if ((*file)->rsc != NULL) {
            return true;
        }
    }
    return false;
}

/* An archive beside a trace is taken for a copy of it. */
void rs_note_unfollowed_files(const rs_open_files *changed, const rs_open_files *all, struct rs_job *job)
{
    RS_VEC_FOR (place, changed) {
        struct rs_open_file *file = *place;
        if (file->failure != NULL) {
            rs_job_note(job, RS_NOTE_DOUBT, "%s", file->failure);
        } else if (file->is_encoded && !has_a_trace(all)) {
            rs_job_note(job, RS_NOTE_DOUBT, "%s: left out, as a compressed or UTF-16 file cannot be followed",
                        file->listed.path);
        }
        file->failure = NULL;
    }
}
