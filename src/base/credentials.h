/* Keeps passwords in URLs out of whatever is shown. */
#pragma once

/* A copy, for the caller to free, without the user and password of any URL in the text. */
char *rs_without_credentials(const char *text);
