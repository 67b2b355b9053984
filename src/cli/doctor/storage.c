/* The folder for the traces, and the shared memory that NCCL needs. */
#include "base/intern.h"
#include "base/units.h"
#include "cli/doctor/checks.h"
#include "format/launcher.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <sys/statfs.h>
#include <unistd.h>

#define OTHER_FOLDER "set RANKSCOPE_DIR to another folder"
#define USUAL_RANKS_PER_HOST 8
#define LEAST_SPACE (16 * RS_MIB)
/* NCCL has crashed with 64 MiB, the default of containers, and run with 1 GiB. */
#define LEAST_SHARED_MEMORY (512 * RS_MIB)

enum reach {
    LOCAL,
    SHARED,
    IN_MEMORY,
    IN_CONTAINER,
    UNKNOWN,
};

static const struct file_system {
    uint32_t magic;
    const char *name;
    enum reach reach;
} file_systems[] = {
    {0xef53, "ext4", LOCAL},
    {0x58465342, "XFS", LOCAL},
    {0x9123683e, "Btrfs", LOCAL},
    {0x2fc12fc1, "ZFS", LOCAL},
    {0x6969, "NFS", SHARED},
    {0x0bd00bd0, "Lustre", SHARED},
    {0x47504653, "GPFS", SHARED},
    {0x00c36400, "Ceph", SHARED},
    {0x19830326, "BeeGFS", SHARED},
    {0x01021994, "tmpfs", IN_MEMORY},
    {0x794c7630, "overlay", IN_CONTAINER},
};

static struct file_system file_system_of(const struct statfs *status)
{
    for (size_t i = 0; i < RS_COUNT_OF(file_systems); i++) {
        if (file_systems[i].magic == (uint32_t)status->f_type) {
            return file_systems[i];
        }
    }
    return (struct file_system){.name = "its disk", .reach = UNKNOWN};
}

static int64_t free_bytes(const struct statfs *status)
{
    return (int64_t)RS_MIN((double)status->f_bavail * (double)status->f_bsize, (double)RS_MAX_BYTES);
}

/* The plugin makes the rest, and a check should leave nothing behind. */
static const char *nearest_existing(const char *folder)
{
    char *copy = rs_format("%s", folder);
    char *path = copy;
    while (access(path, F_OK) != 0 && errno == ENOENT && strcmp(path, ".") != 0) {
        path = dirname(path);
    }
    const char *found = rs_intern(path);
    free(copy);
    return found;
}

/* Permissions alone do not show a read-only mount, a quota or a limit on file size. */
static bool can_write_in(const char *folder, struct rs_error *error)
{
    static const char block[4096];
    char *path = rs_format("%s/.rankscope-doctor-XXXXXX", folder);
    signal(SIGXFSZ, SIG_IGN);
    int fd = mkstemp(path);
    bool can_write = (fd >= 0 && rs_write_all(fd, block, sizeof block) && fsync(fd) == 0) ||
                     rs_fail_errno(error, "cannot write in %s", folder);
    if (fd >= 0) {
        close(fd);
        unlink(path);
    }
    free(path);
    return can_write;
}

static void check_space(struct rs_checkup *checkup, int64_t space, int64_t quota)
{
    if (space < LEAST_SPACE) {
        rs_check_fix(rs_check(checkup, RS_CHECK_PROBLEM, "the disk is nearly full"), "make room, or " OTHER_FOLDER);
    } else if (space / USUAL_RANKS_PER_HOST < quota) {
        rs_check_fix(rs_check(checkup, RS_CHECK_WARNING, "%d ranks with a quota of %s each could fill the disk",
                              USUAL_RANKS_PER_HOST, rs_show_bytes(quota).text),
                     "export RANKSCOPE_MAX_BYTES=%dM, or " OTHER_FOLDER,
                     (int)RS_MIN(space / USUAL_RANKS_PER_HOST / 2 / RS_MIB, INT_MAX));
    }
}

static void check_reach(struct rs_checkup *checkup, enum reach reach)
{
    if (reach == IN_MEMORY) {
        rs_check_fix(rs_check(checkup, RS_CHECK_WARNING, "traces there take the job's memory, and a reboot loses them"),
                     OTHER_FOLDER ", on a disk");
    } else if (reach == IN_CONTAINER) {
        rs_check_fix(rs_check(checkup, RS_CHECK_WARNING, "traces there are lost with the container"),
                     OTHER_FOLDER ", on a mounted volume");
    } else if (reach == LOCAL) {
        rs_check(checkup, RS_CHECK_NOTE, "the disk is this host's own: gather every host's folder for a verdict");
    }
}

void rs_check_folder(struct rs_checkup *checkup, const struct rs_settings *settings)
{
    checkup->topic = "folder";
    struct rs_launcher launcher = rs_launcher_read(settings);
    char folder[PATH_MAX];
    rs_trace_folder(settings, &launcher, folder, sizeof folder);
    const char *existing = nearest_existing(folder);
    struct rs_error error;
    if (!can_write_in(existing, &error)) {
        rs_check_fix(rs_check(checkup, RS_CHECK_PROBLEM, "%s", error.message), OTHER_FOLDER);
        return;
    }
    struct statfs status;
    /* Some network file systems do not tell their size. */
    if (statfs(existing, &status) != 0 || status.f_blocks == 0) {
        rs_check(checkup, RS_CHECK_OK, "%s can be written; its free space is not known", folder);
        return;
    }
    struct file_system system = file_system_of(&status);
    rs_check(checkup, RS_CHECK_OK, "%s can be written, with %s free on %s", folder,
             rs_show_bytes(free_bytes(&status)).text, system.name);
    check_space(checkup, free_bytes(&status), settings->max_bytes);
    check_reach(checkup, system.reach);
}

void rs_check_shared_memory(struct rs_checkup *checkup)
{
    checkup->topic = "shm";
    struct statfs status;
    bool exists = statfs("/dev/shm", &status) == 0;
    int64_t space = exists ? free_bytes(&status) : 0;
    if (exists && status.f_blocks == 0) {
        rs_check(checkup, RS_CHECK_OK, "/dev/shm has no limit");
    } else if (space >= LEAST_SHARED_MEMORY) {
        rs_check(checkup, RS_CHECK_OK, "/dev/shm has %s free", rs_show_bytes(space).text);
    } else {
        rs_check_fix(rs_check(checkup, RS_CHECK_WARNING,
                              "/dev/shm has only %s free; NCCL needs some for kernel events, and can crash without it",
                              rs_show_bytes(space).text),
                     "give it 1 GiB (docker run --shm-size=1g; in Kubernetes an emptyDir with medium: Memory), or "
                     "export RANKSCOPE_LEVEL=enqueue");
    }
}
