/* Asks a question, and writes the answer for people or for programs. */
#pragma once

#include "base/json_writer.h"
#include "clickhouse/fleet/questions.h"

bool rs_ch_ask(struct rs_ch_server *server, const struct rs_ch_question *question, const struct rs_ch_scope *scope,
               struct rs_ch_rows *rows, struct rs_error *error);
/* A title and a table, without the columns that have no title. */
void rs_ch_put_answer_text(struct rs_out *out, const struct rs_ch_question *question, struct rs_ch_rows *rows,
                           bool colour);
/* An array of objects, under the question's name. */
void rs_ch_put_answer_json(struct rs_json_writer *json, const struct rs_ch_question *question, struct rs_ch_rows *rows);
