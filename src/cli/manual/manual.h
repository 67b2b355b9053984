/* The man page, the manual's reference and the shells' completions, derived from the commands' declarations. */
#pragma once

#include "base/out.h"

void rs_put_man_page(struct rs_out *out);
void rs_put_markdown_reference(struct rs_out *out);
void rs_put_bash_completion(struct rs_out *out);
void rs_put_zsh_completion(struct rs_out *out);
