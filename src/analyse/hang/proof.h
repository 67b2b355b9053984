/* Which candidates become findings. Each must show what its basis demands, or else its ranks are only suspects. */
#pragma once

#include "analyse/hang/candidate.h"

enum rs_proof {
    RS_PROOF_MET,
    RS_PROOF_TOO_SHORT,  /* the wait may yet end */
    RS_PROOF_USUAL_WAIT, /* it is past --hang-after, but the job has waited about as long at that point before */
};

/* Lowers the grade of the candidates that are likely to be effects of the others. */
void rs_demote_effects(rs_candidates *candidates, const struct rs_waits *waits);
enum rs_proof rs_prove(const struct rs_candidate *candidate, const struct rs_waits *waits);
/* For how long the job has waited at the candidate. Other parts of it may have waited for another time. */
int64_t rs_present_wait(const struct rs_candidate *candidate, const struct rs_waits *waits);
/* The longest that the job waited at the candidate's point of the program before; 0 if that is not known. */
int64_t rs_usual_wait(const struct rs_candidate *candidate, const struct rs_waits *waits);
