/* The whole terminal, through ncurses, for `top`. */
#pragma once

#include "write/dashboard/dashboard.h"

/* False if there is no terminal to take over, or no ncurses in this build. */
bool rs_screen_open(void);
/* Applies the keys pressed so far and the terminal's size. False once the user has quit or the terminal is gone. */
bool rs_screen_read_keys(struct rs_dashboard *dashboard);
void rs_screen_paint(const struct rs_screen_lines *lines);
void rs_screen_close(void);
