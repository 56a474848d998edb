#include <sys/stat.h>
#include <unistd.h>

#include "base/json_file.h"
#include "harness.h"
#include "tiny_pretrained.h"

static const char *const names[] = {"plain", "pointer", "link", "broken", "loop", "fifo"};

static const char *path_of(MlcArena *arena, const MlcFolder *folder, const char *name)
{
    return format_text(arena, "%s/%s", folder->path, name);
}

static MlcFolder make_folder(MlcArena *arena)
{
    MlcFolder folder = {.path = mkdtemp(format_text(arena, "%s/mlcseq-XXXXXX", P_tmpdir))};
    assert_that(folder.path, "cannot make a folder");
    MlcMemoryFile files[] = {
        {"plain", mlc_text("0123456789")},
        {"pointer", mlc_text("version https://git-lfs.github.com/spec/v1\nsize 90868376\n")},
    };
    assert_true(save_folder(&(MlcFolder){"", files, MLC_COUNT_OF(files)}, folder.path));
    assert_int_equal(symlink("plain", path_of(arena, &folder, "link")), 0);
    assert_int_equal(symlink("gone", path_of(arena, &folder, "broken")), 0);
    assert_int_equal(symlink("loop", path_of(arena, &folder, "loop")), 0);
    assert_int_equal(mkfifo(path_of(arena, &folder, "fifo"), 0600), 0);
    return folder;
}

static void remove_folder(MlcArena *arena, const MlcFolder *folder)
{
    for (size_t i = 0; i < MLC_COUNT_OF(names); i++)
        (void)unlink(path_of(arena, folder, names[i]));
    assert_int_equal(rmdir(folder->path), 0);
}

static void a_file_is_read_through_a_link_and_within_limits(void **state)
{
    MlcArena *arena = *state;
    MlcFolder folder = make_folder(arena);
    MlcFile file;
    MlcText contents;
    char part[4] = "";
    assert_ok(arena->ctx, mlc_check_folder(arena->ctx, &folder) &&
                              mlc_find_file(arena, &folder, "link", &file) &&
                              mlc_read_whole_file(arena, &file, 10, &contents) &&
                              mlc_read_file_part(arena->ctx, &file, 7, 3, part));
    assert_text_equal(contents, "0123456789");
    assert_string_equal(part, "789");
    assert_refused(arena->ctx, mlc_read_whole_file(arena, &file, 9, &contents), MLC_TOO_LARGE,
                   "10 bytes, but the limit is 9");
    assert_refused(arena->ctx, mlc_read_file_part(arena->ctx, &file, 8, 3, part), MLC_BAD_DATA,
                   "ends early");
    remove_folder(arena, &folder);
}

static void only_real_files_are_read(void **state)
{
    static const struct {
        const char *name;
        MlcStatus status;
        const char *phrase;
    } cases[] = {
        {"broken", MLC_MISSING_FILE, "broken\" does not exist"},
        {"loop", MLC_UNREADABLE_FILE, "symbolic links"},
        {"fifo", MLC_UNREADABLE_FILE, "not a regular file"},
        {".", MLC_UNREADABLE_FILE, "not a regular file"},
        {"pointer", MLC_BAD_DATA, "Git LFS pointer"},
    };
    MlcArena *arena = *state;
    MlcFolder folder = make_folder(arena);
    MlcFile file;
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++) {
        assert_true(mlc_has_file(&folder, cases[i].name));
        assert_refused(arena->ctx, mlc_find_file(arena, &folder, cases[i].name, &file),
                       cases[i].status, cases[i].phrase);
    }
    assert_false(mlc_has_file(&folder, "gone"));
    MlcFolder plain = {.path = path_of(arena, &folder, "plain")};
    assert_refused(arena->ctx, mlc_check_folder(arena->ctx, &plain), MLC_UNREADABLE_FILE,
                   "not a folder");
    remove_folder(arena, &folder);
    assert_refused(arena->ctx, mlc_check_folder(arena->ctx, &folder), MLC_MISSING_FILE,
                   "does not exist");
}

static void a_file_that_shrinks_or_becomes_a_fifo_is_an_error(void **state)
{
    MlcArena *arena = *state;
    MlcFolder folder = make_folder(arena);
    MlcFile file;
    MlcText contents;
    assert_ok(arena->ctx, mlc_find_file(arena, &folder, "plain", &file));
    assert_int_equal(truncate(file.path, 4), 0);
    assert_refused(arena->ctx, mlc_read_whole_file(arena, &file, 10, &contents),
                   MLC_UNREADABLE_FILE, "changed");
    assert_int_equal(rename(path_of(arena, &folder, "fifo"), file.path), 0);
    assert_refused(arena->ctx, mlc_read_whole_file(arena, &file, 10, &contents),
                   MLC_UNREADABLE_FILE, "changed");
    remove_folder(arena, &folder);
}

static void json_must_be_one_modest_object(void **state)
{
    MlcArena *arena = *state;
    MlcContext *ctx = arena->ctx;
    MlcFile file = {.path = "a.json"};
    assert_refused(ctx, mlc_parse_json(ctx, &file, mlc_text("[]")), MLC_BAD_DATA, "not an object");
    assert_refused(ctx, mlc_parse_json(ctx, &file, mlc_text("{\"a\":")), MLC_BAD_DATA, "at byte 5");
    char *brackets = memset(NEW(arena, char, 3000000), '[', 3000000);
    assert_refused(ctx, mlc_parse_json(ctx, &file, (MlcText){brackets, 100000}), MLC_BAD_DATA,
                   "depth");
    assert_refused(ctx, mlc_parse_json(ctx, &file, (MlcText){brackets, 3000000}), MLC_TOO_LARGE,
                   "JSON values");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_file_is_read_through_a_link_and_within_limits),
        TEST(only_real_files_are_read),
        TEST(a_file_that_shrinks_or_becomes_a_fifo_is_an_error),
        TEST(json_must_be_one_modest_object),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
