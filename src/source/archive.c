#include "source/archive.h"

#include "base/intern.h"
#include "base/text.h"
#include "read/input.h"

#define LONGEST_NAME 1024

static const char *without_leading_dots(const char *name)
{
    while (rs_starts_with(name, "./") || rs_starts_with(name, "../") || *name == '/') {
        name = strchr(name, '/') + 1;
    }
    return name;
}

/* The top folder was named by whoever packed it, as a PATH is. macOS adds a hidden file beside each of the others. */
static bool is_hidden(const char *name)
{
    return strstr(name, "/.") != NULL || (*name == '.' && strchr(name, '/') == NULL);
}

static int64_t bytes_of_records(const struct rs_records *records)
{
    size_t bytes = 0;
    RS_FOR_KINDS (kind) {
        bytes += rs_records_count(records, kind) * kind->size;
    }
    return (int64_t)bytes;
}

/* Roughly what stays in memory once the reader has freed its own. */
static int64_t bytes_kept(const struct rs_job *job)
{
    size_t bytes = bytes_of_records(&job->records);
    RS_VEC_FOR (roster, &job->rosters) {
        bytes += roster->ranks.count * sizeof *roster->ranks.items;
    }
    RS_VEC_FOR (place, &job->ranks) {
        const struct rs_rank *rank = *place;
        bytes += sizeof *rank + rank->ops.count * sizeof *rank->ops.items +
                 rank->children.count * sizeof *rank->children.items + bytes_of_records(&rank->records);
    }
    return (int64_t)bytes;
}

static void discard_members(struct rs_open_file *file)
{
    RS_VEC_FOR (member, &file->members) {
        rs_origin_clear((*member)->origin);
        free((*member)->origin);
        free(*member);
    }
    RS_VEC_FREE(&file->members);
}

/* Those of an archive inside it become the outer one's too. */
static void read_member(struct rs_open_file *file, const char *name, struct rs_input *archive,
                        const struct rs_file_options *options, rs_member_reader *update)
{
    struct rs_open_file *member = *RS_VEC_PUSH(&file->members, rs_alloc(1, sizeof *member));
    member->listed = file->listed;
    member->listed.path = rs_intern_format("%s/%.*s", rs_file_name(&file->listed), LONGEST_NAME, name);
    member->listed.size = RS_UNKNOWN;
    member->origin = rs_origin_new(member->listed.path);
    member->origin->state = member;
    member->input = rs_input_open_member(archive);
    update(member, options);
    rs_input_keep_memory(archive, bytes_kept(&member->origin->job));
    RS_VEC_APPEND(&file->members, member->members.items, member->members.count);
    RS_VEC_FREE(&member->members);
}

static int by_path(const void *a, const void *b)
{
    return strverscmp((*(struct rs_open_file *const *)a)->listed.path, (*(struct rs_open_file *const *)b)->listed.path);
}

bool rs_archive_read(struct rs_open_file *file, struct rs_input *input, const struct rs_file_options *options,
                     rs_member_reader *update, struct rs_error *error)
{
    for (const char *name; (name = rs_input_next_member(input)) != NULL;) {
        name = without_leading_dots(name);
        if (!is_hidden(name)) {
            read_member(file, name, input, options, update);
        }
    }
    if (rs_input_is_bomb(input)) {
        discard_members(file);
    }
    RS_VEC_SORT(&file->members, by_path);
    file->is_archive = file->members.count > 0;
    file->is_empty = !file->is_archive;
    const char *problem = rs_input_problem(input);
    return problem == NULL || rs_fail(error, "%s: %s", rs_file_name(&file->listed), problem);
}
