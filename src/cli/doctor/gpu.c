/* Whether this machine has a GPU, going by the drivers' device files. No driver is loaded. */
#include "cli/doctor/checks.h"

#include <glob.h>

void rs_check_gpu(struct rs_checkup *checkup)
{
    checkup->topic = "gpu";
    glob_t found;
    /* NVIDIA's, AMD's, and that of Windows under WSL. */
    if (glob("/dev/{nvidia[0-9]*,kfd,dxg}", GLOB_BRACE, NULL, &found) == 0) {
        rs_check(checkup, RS_CHECK_OK, "a GPU's driver is there: %s", found.gl_pathv[0]);
    } else {
        rs_check_fix(rs_check(checkup, RS_CHECK_WARNING, "there is no GPU here, so a job here cannot use NCCL or RCCL"),
                     "run this on a compute node, in the job's container; a job on gloo needs no GPU");
    }
    globfree(&found);
}
