/* Keeps tokens and passwords out of other people's text before it is stored. */
#pragma once

/* Overwrites with asterisks whatever looks like a credential. It allocates nothing, so the plugin may call it. */
void rs_mask_secrets(char *text);
