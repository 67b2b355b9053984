#include "format/launcher.h"

#include "base/text.h"
#include "base/units.h"
#include "format/records.h"

#include <stdio.h>
#include <stdlib.h>

#define LONGEST_JOB_IN_NAME 96
#define FIRST_SPECIAL_SLURM_STEP 0xfffffff0

/* The innermost launcher comes first: torchrun under srun has both. */
static const struct {
    const char *rank;
    const char *size;
    bool is_from_mpi;
} rank_variables[] = {
    {"RANK", "WORLD_SIZE"},           {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", true},
    {"PMI_RANK", "PMI_SIZE"},         {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", true},
    {"SLURM_PROCID", "SLURM_NTASKS"}, {"PMIX_RANK", "PMIX_SIZE"},
};
static const char *const job_variables[] = {
    "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "TORCHELASTIC_RUN_ID", "PMIX_NAMESPACE",
};
static const char *const attempt_variables[] = {"TORCHELASTIC_RESTART_COUNT", "SLURM_RESTART_COUNT"};

static int32_t read_count(struct rs_variables variables, const char *name)
{
    const char *text = variables.find(variables.context, name);
    int64_t value = 0;
    return text != NULL && rs_parse_int(text, &value) && value >= 0 && value < RS_MAX_RANKS ? (int32_t)value
                                                                                            : RS_UNKNOWN;
}

static const char *read_job(struct rs_variables variables)
{
    for (size_t i = 0; i < RS_COUNT_OF(job_variables); i++) {
        const char *job = variables.find(variables.context, job_variables[i]);
        /* "none" is torchrun's default. */
        if (job != NULL && *job != '\0' && strcmp(job, "none") != 0) {
            return job;
        }
    }
    return NULL;
}

/* Slurm gives the shell of sbatch or salloc a rank too, and Ray's workers have that of the task that started Ray. */
static bool numbers_this_process(struct rs_variables variables, const char *variable)
{
    const char *step = variables.find(variables.context, "SLURM_STEP_ID");
    int64_t id = -1;
    bool is_in_step = step != NULL && rs_parse_int(step, &id) && id >= 0 && id < FIRST_SPECIAL_SLURM_STEP;
    bool is_shell = !is_in_step && rs_starts_with(variable, "SLURM") && read_count(variables, variable) == 0;
    return !is_shell && (variables.find(variables.context, "RAY_RAYLET_PID") == NULL || strcmp(variable, "RANK") == 0);
}

struct rs_launcher rs_launcher_of(struct rs_variables variables)
{
    struct rs_launcher launcher = {.attempt = RS_UNKNOWN, .rank = RS_UNKNOWN, .world_size = RS_UNKNOWN};
    launcher.job = read_job(variables);
    for (size_t i = 0; i < RS_COUNT_OF(attempt_variables) && launcher.attempt == RS_UNKNOWN; i++) {
        launcher.attempt = read_count(variables, attempt_variables[i]);
    }
    for (size_t i = 0; i < RS_COUNT_OF(rank_variables); i++) {
        int32_t rank = read_count(variables, rank_variables[i].rank);
        if (rank != RS_UNKNOWN && numbers_this_process(variables, rank_variables[i].rank)) {
            launcher.rank = rank;
            launcher.world_size = read_count(variables, rank_variables[i].size);
            launcher.rank_may_be_inherited = !rank_variables[i].is_from_mpi;
            break;
        }
    }
    return launcher;
}

static const char *find_own(void *context RS_UNUSED, const char *name)
{
    return getenv(name);
}

struct rs_launcher rs_launcher_read(const struct rs_settings *settings)
{
    struct rs_launcher launcher = rs_launcher_of((struct rs_variables){find_own});
    launcher.job = settings->job != NULL ? settings->job : launcher.job;
    return launcher;
}

void rs_file_name_part(char *to, size_t size, const char *text)
{
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    rs_text_copy(to, size, text);
    for (to += strspn(to, safe); *to != '\0'; to += strspn(to, safe)) {
        *to = '_';
    }
}

void rs_trace_folder(const struct rs_settings *settings, const struct rs_launcher *launcher, char *path, size_t size)
{
    if (settings->dir != NULL) {
        rs_text_copy(path, size, settings->dir);
        return;
    }
    char job[LONGEST_JOB_IN_NAME];
    rs_file_name_part(job, sizeof job, launcher->job != NULL ? launcher->job : "local");
    snprintf(path, size, "rankscope-%s", job);
}
