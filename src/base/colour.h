/* A terminal's escape sequences for styled text. RS_PLAIN ends them all. */
#pragma once

#define RS_PLAIN "\033[0m"
#define RS_BOLD "\033[1m"
#define RS_DIM "\033[2m"
#define RS_RED "\033[31m"
#define RS_YELLOW "\033[33m"
#define RS_CYAN "\033[36m"
#define RS_BOLD_RED "\033[1;31m"
#define RS_BOLD_GREEN "\033[1;32m"
#define RS_BOLD_YELLOW "\033[1;33m"
