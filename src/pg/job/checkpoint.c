/*
 * The directory is in the database's own, so it goes with DROP DATABASE. Its name makes backup and
 * checksum tools skip it, and yet a start of the server, which clears base/pgsql_tmp, leaves it.
 */
#include "pg/support/server.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/file_perm.h"
#include "common/file_utils.h"
#include "storage/fd.h"

#include "pg/job/checkpoint.h"
#include "pg/support/settings.h"

#define JOB_HEX_LENGTH ((size_t)2 * UUID_LEN)

/* Less is no progress, so a job that always dies at about one place still runs out of attempts. */
#define LEAST_PROGRESS 0.001

/* A worker runs one job. */
static struct {
    const char *mark_path; /* NULL while nothing is to be saved */
    const char *member_paths[MLC_MAX_MEMBERS];
    uint32 member_count;
    int attempt;
    double furthest;
} own;

static char *directory_path(void)
{
    return psprintf("%s/" PG_TEMP_FILE_PREFIX ".mlcseq", DatabasePath);
}

static char *file_path(const pg_uuid_t *job, const char *suffix)
{
    char hex[JOB_HEX_LENGTH + 1] = "";
    (void)hex_encode((const char *)job->data, UUID_LEN, hex);
    return psprintf("%s/%s.%s", directory_path(), hex, suffix);
}

CheckpointMark checkpoint_read_mark(const pg_uuid_t *job, int attempts)
{
    CheckpointMark mark = {0};
    int file = OpenTransientFile(file_path(job, "mark"), O_RDONLY | PG_BINARY);
    if (file < 0)
        return mark;
    bool is_sound = read(file, &mark, sizeof(mark)) == sizeof(mark) && mark.done >= 0 &&
                    mark.done <= 1 && mark.attempt >= 0 && mark.attempt <= attempts;
    (void)CloseTransientFile(file);
    return is_sound ? mark : (CheckpointMark){0};
}

void checkpoint_enable(const pg_uuid_t *job, int attempts, Training *training)
{
    if (settings.save_interval_ms < 0 || !mlc_trainer_is_neural(training->trainer))
        return;
    const char *directory = directory_path();
    if (MakePGDirectory(directory) != 0 && errno != EEXIST) {
        ereport(LOG, errcode_for_file_access(),
                errmsg("could not create directory \"%s\": %m", directory),
                errdetail("If its worker is lost, the job starts from the beginning."));
        return;
    }
    own.member_count = mlc_trainer_member_count(training->trainer);
    for (uint32 i = 0; i < own.member_count; i++) {
        own.member_paths[i] = file_path(job, psprintf("%u", i + 1));
        mlc_trainer_save_to(training->trainer, i, own.member_paths[i],
                            settings.save_interval_ms / 1000.0);
    }
    own.mark_path = file_path(job, "mark");
    own.attempt = attempts;
    own.furthest = training->progress.done_before = checkpoint_read_mark(job, attempts).done;
}

static bool has_saved_work(void)
{
    for (uint32 i = 0; i < own.member_count; i++) {
        if (access(own.member_paths[i], F_OK) == 0)
            return true;
    }
    return false;
}

void checkpoint_note_progress(double done)
{
    if (!own.mark_path || done < own.furthest + LEAST_PROGRESS || !has_saved_work())
        return;
    CheckpointMark mark = {done, own.attempt};
    int file = open(own.mark_path, O_WRONLY | O_CREAT | O_CLOEXEC | PG_BINARY, pg_file_create_mode);
    if (file < 0)
        return;
    if (write(file, &mark, sizeof(mark)) == sizeof(mark))
        own.furthest = done;
    (void)close(file);
}

static bool belongs_to_ended_job(const char *file_name, bool (*is_open)(const pg_uuid_t *job))
{
    if (strspn(file_name, "0123456789abcdef") != JOB_HEX_LENGTH)
        return false;
    pg_uuid_t id;
    (void)hex_decode(file_name, JOB_HEX_LENGTH, (char *)id.data);
    return !is_open(&id);
}

static List *list_file_names(void)
{
    const char *path = directory_path();
    DIR *directory = AllocateDir(path);
    if (!directory)
        return NIL;
    List *names = NIL;
    for (const struct dirent *file; (file = ReadDirExtended(directory, path, LOG));)
        names = lappend(names, pstrdup(file->d_name));
    (void)FreeDir(directory);
    return names;
}

List *checkpoint_list_files(const pg_uuid_t *job)
{
    const char *prefix = file_path(job, "");
    const List *names = list_file_names();
    List *paths = NIL;
    for (int i = 0; i < list_length(names); i++) {
        char *path = psprintf("%s/%s", directory_path(), (char *)list_nth(names, i));
        if (strncmp(path, prefix, strlen(prefix)) == 0)
            paths = lappend(paths, path);
    }
    return paths;
}

void checkpoint_remove_ended(bool (*is_open)(const pg_uuid_t *job))
{
    const List *names = list_file_names();
    for (int i = 0; i < list_length(names); i++) {
        const char *name = list_nth(names, i);
        if (belongs_to_ended_job(name, is_open))
            (void)unlink(psprintf("%s/%s", directory_path(), name));
    }
}
