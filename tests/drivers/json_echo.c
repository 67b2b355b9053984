/*
 * Prints each record of standard input as the scanner understood it, one a line, and then its notes.
 * usage: json_echo values|skip READ_SIZE best|portable
 */
#include "base/json_writer.h"
#include "model/job.h"
#include "read/json/json.h"
#include "read/json/skim.h"

#include <inttypes.h>
#include <unistd.h>

static void echo_text(struct rs_json_text text, struct rs_out *out)
{
    rs_put_char(out, '"');
    for (size_t i = 0; i < text.length; i++) {
        rs_printf(out, "%02x", (unsigned char)text.data[i]);
    }
    rs_put_char(out, '"');
}

/* The first letter of the nearest key says how to read a number. */
static void echo_number(struct rs_json *json, int type, struct rs_out *out)
{
    int64_t integer;
    uint64_t natural;
    double real;
    if (type == 'u' && rs_json_uint(json, &natural)) {
        rs_put_uint(out, natural);
    } else if ((type == 'i' && rs_json_int(json, &integer)) || (type == 'm' && rs_json_scaled(json, 3, &integer))) {
        rs_put_int(out, integer);
    } else if (type != 'u' && type != 'i' && type != 'm' && rs_json_double(json, &real)) {
        rs_printf(out, "\"%a\"", real);
    } else {
        rs_put(out, "null");
    }
}

static void echo(struct rs_json *json, int number_type, struct rs_out *out)
{
    struct rs_json_text text = {0};
    bool truth = false;
    switch (rs_json_peek(json)) {
    case RS_JSON_OBJECT:
        rs_json_enter_object(json);
        rs_put_char(out, '{');
        for (int i = 0; rs_json_next_key(json, &text); i++) {
            rs_put(out, i > 0 ? "," : "");
            echo_text(text, out);
            rs_put_char(out, ':');
            echo(json, text.length > 0 ? text.data[0] : 'd', out);
        }
        rs_put_char(out, '}');
        break;
    case RS_JSON_ARRAY:
        rs_json_enter_array(json);
        rs_put_char(out, '[');
        for (int i = 0; rs_json_next_item(json); i++) {
            rs_put(out, i > 0 ? "," : "");
            echo(json, number_type, out);
        }
        rs_put_char(out, ']');
        break;
    case RS_JSON_STRING:
        rs_json_string(json, &text);
        echo_text(text, out);
        break;
    case RS_JSON_NUMBER:
        echo_number(json, number_type, out);
        break;
    default:
        rs_put(out, !rs_json_bool(json, &truth) ? "null" : truth ? "true" : "false");
    }
}

int main(int count, char **arguments)
{
    struct rs_error error;
    struct rs_json json;
    struct rs_job job = {0};
    struct rs_out line = {0};
    struct rs_out out = rs_out_to_fd(STDOUT_FILENO, "standard output");
    if (count != 4) {
        return 2;
    }
    struct rs_input *input = rs_input_open("-", &error);
    rs_json_open(&json, input);
    json.read_size = strtoul(arguments[2], NULL, 10);
    json.skim = strcmp(arguments[3], "portable") == 0 ? rs_json_skim_portable : json.skim;
    for (; rs_json_next_record(&json); line.length = 0) {
        if (strcmp(arguments[1], "skip") == 0) {
            int64_t start = rs_json_offset(&json);
            rs_json_skip(&json);
            rs_printf(&line, "[%" PRId64 ",%" PRId64 "]", start, rs_json_offset(&json));
        } else {
            echo(&json, 'd', &line);
        }
        if (!rs_json_failed(&json)) {
            rs_printf(&out, "%s\n", rs_out_text(&line));
        }
    }
    rs_json_note_damage(&json, &job, "input", "record");
    RS_VEC_FOR (note, &job.notes) {
        rs_put_json_string(&out, note->text);
        rs_put_char(&out, '\n');
    }
    rs_job_free(&job);
    rs_out_free(&line);
    rs_json_close(&json);
    rs_input_close(input);
    return rs_out_close(&out, &error) ? 0 : 1;
}
