#include "assemble/notes.h"

#define MAX_NOTES_OF_A_KIND 10

static size_t count_notes(const struct rs_job *job, enum rs_note_kind kind)
{
    size_t count = 0;
    RS_VEC_FOR (note, &job->notes) {
        count += note->kind == kind;
    }
    return count;
}

void rs_add_note(struct rs_job *job, enum rs_note_kind kind, const char *text)
{
    if (count_notes(job, kind) < MAX_NOTES_OF_A_KIND) {
        rs_job_note(job, kind, "%s", text);
    } else {
        rs_job_note(job, kind, "more files have %s; give one by itself to see its own",
                    kind == RS_NOTE_DOUBT ? "trouble" : "notes");
    }
}

void rs_move_notes(struct rs_job *from, struct rs_job *job)
{
    RS_VEC_FOR (note, &from->notes) {
        rs_add_note(job, note->kind, note->text);
    }
    from->notes.count = 0;
}
