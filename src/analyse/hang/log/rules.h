/* What a log can prove. Each rule assumes that those before it found nothing. */
#pragma once

#include "analyse/hang/log/evidence.h"

/* hardware.c */
rs_log_rule rs_log_find_failed_host;
rs_log_rule rs_log_find_failed_gpu;
rs_log_rule rs_log_find_failed_port;

/* failures.c */
rs_log_rule rs_log_find_exception;
rs_log_rule rs_log_find_signal;
rs_log_rule rs_log_find_unnamed_exception;
rs_log_rule rs_log_find_vanished_rank;
rs_log_rule rs_log_find_unexplained_exit;

/* disagreement.c */
rs_log_rule rs_log_find_disagreement;
rs_log_rule rs_log_find_early_finish;

/* absence.c */
rs_log_rule rs_log_find_named_absence;
rs_log_rule rs_log_find_silent_rank;

/* snapshots.c */
rs_log_rule rs_log_find_in_ras;
rs_log_rule rs_log_find_in_stacks;
