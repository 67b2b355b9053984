#include "cli/screen.h"

#ifdef RS_HAVE_CURSES

#include "cli/terminal.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <unistd.h>

static SCREEN *screen;
static attr_t looks[RS_TONES] = {[RS_TONE_BAD] = A_BOLD, [RS_TONE_BAR] = A_REVERSE};

static void add_colours(void)
{
    const short colours[] = {[RS_TONE_GOOD] = COLOR_GREEN, [RS_TONE_DOUBT] = COLOR_YELLOW, [RS_TONE_BAD] = COLOR_RED};
    start_color();
    use_default_colors();
    for (int tone = RS_TONE_GOOD; tone <= RS_TONE_BAD; tone++) {
        init_pair((short)tone, colours[tone], -1);
        looks[tone] |= COLOR_PAIR(tone);
    }
}

bool rs_screen_open(void)
{
    const char *terminal = getenv("TERM");
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || terminal == NULL || strcmp(terminal, "dumb") == 0) {
        return false;
    }
    setlocale(LC_CTYPE, "");
    screen = newterm(NULL, stdout, stdin);
    if (screen == NULL) {
        return false;
    }
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    curs_set(0);
    if (has_colors() && rs_wants_colour(STDOUT_FILENO)) {
        add_colours();
    }
    return true;
}

static int64_t rows_moved_by(int key)
{
    switch (key) {
    case KEY_UP:
    case 'k':
        return -1;
    case KEY_DOWN:
    case 'j':
        return 1;
    case KEY_PPAGE:
        return -LINES / 2;
    case KEY_NPAGE:
    case ' ':
        return LINES / 2;
    case KEY_HOME:
        return -RS_MAX_RANKS;
    case KEY_END:
        return RS_MAX_RANKS;
    default:
        return 0;
    }
}

bool rs_screen_read_keys(struct rs_dashboard *dashboard)
{
    for (int key; (key = getch()) != ERR;) {
        if (key == 'q') {
            return false;
        }
        dashboard->selected_row += rows_moved_by(key);
        dashboard->shows_rank ^= key == '\n' || key == KEY_ENTER;
        dashboard->shown_rank = dashboard->shows_rank && rows_moved_by(key) == 0 ? dashboard->shown_rank : RS_UNKNOWN;
        dashboard->run += key == '\t';
        for (int order = 0; order < RS_ORDERS; order++) {
            if (key == rs_dashboard_order_names[order][0]) {
                dashboard->order = order;
                dashboard->selected_row = 0;
            }
        }
    }
    getmaxyx(stdscr, dashboard->lines, dashboard->columns);
    return poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, 0) <= 0;
}

void rs_screen_paint(const struct rs_screen_lines *lines)
{
    erase();
    for (int y = 0; y < (int)lines->all.count && y < LINES; y++) {
        attr_t look = looks[lines->all.items[y].tone] | (lines->all.items[y].is_selected ? A_UNDERLINE : 0);
        attrset(look);
        mvhline(y, 0, ' ' | look, COLS);
        mvaddstr(y, 0, lines->all.items[y].text);
    }
    refresh();
}

void rs_screen_close(void)
{
    endwin();
    delscreen(screen);
}

#else

bool rs_screen_open(void)
{
    return false;
}

bool rs_screen_read_keys(struct rs_dashboard *dashboard RS_UNUSED)
{
    return false;
}

void rs_screen_paint(const struct rs_screen_lines *lines RS_UNUSED)
{
}

void rs_screen_close(void)
{
}

#endif
