#include "read/load/file_notes.h"

#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"

#define MAX_NAMED_FILES 3
#define MAX_NOTES_OF_A_KIND 10

typedef bool file_test(const struct rs_file *file);

static bool has_pieces(const struct rs_file *file)
{
    return file->pieces.count > 0;
}

static bool has_failed(const struct rs_file *file)
{
    return file->failure != NULL;
}

static bool has_format(const struct rs_file *file)
{
    return file->format != NULL;
}

static bool is_stray(const struct rs_file *file)
{
    return file->format == NULL && file->failure == NULL && !file->is_empty;
}

static bool is_empty(const struct rs_file *file)
{
    return file->is_empty && file->failure == NULL;
}

static bool is_copy(const struct rs_file *file)
{
    return file->is_copy;
}

struct tally {
    size_t count;
    const struct rs_file *first;
    const char *names; /* "a, b, c and 4 more" */
};

static struct tally tally_files(const rs_files *files, file_test *test)
{
    struct tally tally = {0};
    RS_VEC_FOR (file, files) {
        if (!test(file)) {
            continue;
        }
        if (++tally.count == 1) {
            tally.first = file;
            tally.names = rs_file_name(file);
        } else if (tally.count <= MAX_NAMED_FILES) {
            tally.names = rs_intern_format("%s, %s", tally.names, rs_file_name(file));
        }
    }
    if (tally.count > MAX_NAMED_FILES) {
        tally.names =
            rs_intern_format("%s and %s more", tally.names, rs_show_count(tally.count - MAX_NAMED_FILES).text);
    }
    return tally;
}

bool rs_files_check(const rs_files *files, const struct rs_format *only, struct rs_error *error)
{
    if (tally_files(files, has_pieces).count > 0) {
        return true;
    }
    struct tally failed = tally_files(files, has_failed);
    struct tally known = tally_files(files, has_format);
    struct tally stray = tally_files(files, is_stray);
    if (failed.count > 0) {
        return rs_fail(error, "%s", failed.first->failure);
    }
    if (known.count > 0) {
        return rs_fail(error, "the input has no %s; it has %s, for one (--source %s)", only->title,
                       known.first->format->title, known.first->format->name);
    }
    if (stray.count > 0) {
        return rs_fail(error, "%s: unknown format; expected one of %s", stray.names, rs_format_names());
    }
    return rs_fail(error, "%s: empty", tally_files(files, is_empty).names);
}

static void note_passed_over(const rs_files *files, file_test *test, const char *reason, struct rs_job *job)
{
    struct tally tally = tally_files(files, test);
    if (tally.count > 0) {
        rs_job_note(job, RS_NOTE_INFO, "passed over %s file%s %s: %s", rs_show_count(tally.count).text,
                    rs_plural(tally.count), reason, tally.names);
    }
}

void rs_files_note_unread(const rs_files *files, struct rs_job *job)
{
    struct tally failed = tally_files(files, has_failed);
    if (failed.count == 1) {
        rs_job_note(job, RS_NOTE_DOUBT, "passed over a file: %s", failed.first->failure);
    } else if (failed.count > 1) {
        rs_job_note(job, RS_NOTE_DOUBT, "passed over %s files that could not be read: %s (%s)",
                    rs_show_count(failed.count).text, failed.names, failed.first->failure);
    }
    note_passed_over(files, is_stray, "of unknown format", job);
    note_passed_over(files, is_empty, "of no length", job);
    note_passed_over(files, is_copy, "that another duplicates", job);
}

static size_t count_notes(const struct rs_job *job, enum rs_note_kind kind)
{
    size_t count = 0;
    RS_VEC_FOR (note, &job->notes) {
        count += note->kind == kind;
    }
    return count;
}

void rs_file_pass_on_notes(struct rs_file *file, struct rs_job *job)
{
    RS_VEC_FOR (note, &file->job.notes) {
        if (count_notes(job, note->kind) < MAX_NOTES_OF_A_KIND) {
            rs_job_note(job, note->kind, "%s", note->text);
        } else {
            rs_job_note(job, note->kind, "more files have %s; give one by itself to see its own",
                        note->kind == RS_NOTE_DOUBT ? "trouble" : "notes");
        }
    }
    file->job.notes.count = 0;
}

void rs_files_pass_on_notes(rs_files *files, struct rs_job *job)
{
    RS_VEC_FOR (file, files) {
        if (file->is_used) {
            rs_file_pass_on_notes(file, job);
        }
    }
}
