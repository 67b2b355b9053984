# The full-screen form of `top`. Without ncurses it prints its view once.

option(RS_CURSES "Use ncurses for `top`, if it is found" ON)

if(TARGET rankscope AND RS_CURSES)
    set(CURSES_NEED_NCURSES TRUE)
    set(CURSES_NEED_WIDE TRUE)
    find_package(Curses QUIET)
    if(CURSES_FOUND)
        target_compile_definitions(rankscope PRIVATE RS_HAVE_CURSES)
        target_include_directories(rankscope SYSTEM PRIVATE ${CURSES_INCLUDE_DIRS})
        target_link_libraries(rankscope PRIVATE ${CURSES_LIBRARY})
        find_library(RS_TINFO tinfo)
        if(RS_TINFO)
            target_link_libraries(rankscope PRIVATE ${RS_TINFO})
        endif()
    endif()
endif()
