/*
 * Edits to the state that a job saved, from which training then goes on. An edit to the file itself
 * must make training start again. The others are made as the state is loaded, as if they had come
 * with a checksum to match.
 */
#include <unistd.h>

#include "../unit/specimens.h"
#include "edits.h"
#include "nn/train/checkpoint.h"
#include "uses.h"

/* The bits of Choices.use. */
enum {
    IS_PORTABLE = 1,
    RARE_BITS = 0x0E,
    EDITS_FILE = 0x0E
};

#define TINY(options)                                                                              \
    "{\"rescore\": false, \"members\": [{\"method\": \"sgm\", \"embedding_size\": 2, "             \
    "\"encoder_size\": 1, \"decoder_size\": 2, \"max_tokens\": 2, \"max_labels\": 2, \"beam\": "   \
    "1, \"epochs\": 2, \"min_steps\": 0, \"batch_size\": 2, " options "}]}"

typedef struct Job {
    const char *options;
    bool holds_out;
    int saves; /* before it was stopped; the fourth is its last */
    Topics topics;
    MlcText file;
} Job;

static Job jobs[] = {
    {TINY("\"schedule\": \"halving\""), .holds_out = true, .saves = 3},
    {TINY("\"precision\": \"int8\""), .holds_out = true, .saves = 4},
    {TINY("\"schedule\": \"cosine\""), .holds_out = false, .saves = 2},
};

static char path[] = "/tmp/mlcseq-resume-XXXXXX";
static int saves_left;
static MlcText pending_edits;
static bool was_found;

bool __real_mlc_save_checkpoint(MlcContext *ctx, const MlcCheckpoint *file, int *problem);
bool __wrap_mlc_save_checkpoint(MlcContext *ctx, const MlcCheckpoint *file, int *problem);
bool __real_mlc_load_checkpoint(MlcContext *ctx, const MlcCheckpoint *file, bool *found);
bool __wrap_mlc_load_checkpoint(MlcContext *ctx, const MlcCheckpoint *file, bool *found);

bool __wrap_mlc_save_checkpoint(MlcContext *ctx, const MlcCheckpoint *file, int *problem)
{
    *problem = 0;
    if (saves_left == 0)
        return true;
    saves_left--;
    return __real_mlc_save_checkpoint(ctx, file, problem);
}

bool __wrap_mlc_load_checkpoint(MlcContext *ctx, const MlcCheckpoint *file, bool *found)
{
    bool loaded = __real_mlc_load_checkpoint(ctx, file, found);
    was_found = loaded && *found;
    for (Edit edit; was_found && take_edit(&pending_edits, &edit);) {
        /* The first three blocks steer the loop, so they get half of the edits. */
        MlcStateBlock block =
            file->blocks.items[edit.part / 2 % (edit.part % 2 ? file->blocks.count : 3)];
        apply_edit(edit, block.bytes, block.length);
    }
    return loaded;
}

static void remove_file(void)
{
    (void)unlink(path);
}

static void write_file(const void *bytes, size_t length)
{
    /* A file system may flush a file that is emptied and written again. */
    remove_file();
    FILE *stream = fopen(path, "wbxe");
    REQUIRE(stream && fwrite(bytes, 1, length, stream) == length && fclose(stream) == 0);
}

void make_seeds(Seeds *seeds)
{
    MlcArena *arena = seeds->arena;
    REQUIRE(close(mkstemp(path)) == 0 && atexit(remove_file) == 0);
    for (uint8_t i = 0; i < (uint8_t)MLC_COUNT_OF(jobs); i++) {
        Job *job = &jobs[i];
        job->topics = make_topics(arena, job->holds_out ? 5 : 4, 2, 1);
        if (job->holds_out)
            job->topics.rows[4].split = MLC_SPLIT_VALIDATION;
        job->topics.checkpoint_path = path;
        /* Saves are spaced out by the time they take, so each run is sure of only its first. */
        remove_file();
        for (int save = 0; save < job->saves; save++) {
            saves_left = 1;
            (void)train(arena, &job->topics, job->options);
        }
        MlcFile file;
        REQUIRE(mlc_find_file(arena, &(MlcFolder){.path = ""}, path, &file) &&
                mlc_read_whole_file(arena, &file, SIZE_MAX, &job->file));
        add_idle_seed(seeds, (Choices){i, 0});
        add_idle_seed(seeds, (Choices){i, i == 0 ? EDITS_FILE : IS_PORTABLE});
    }
    seeds->rounds = 300;
}

bool try_input(MlcArena *arena, MlcText input)
{
    Choices choices;
    if (!take_choices(&input, &choices))
        return true;
    const Job *job = &jobs[choices.subject % MLC_COUNT_OF(jobs)];
    MlcBytes file = {0};
    REQUIRE(mlc_append_text(arena, &file, job->file));
    for (Edit edit; (choices.use & RARE_BITS) == EDITS_FILE && take_edit(&input, &edit);) {
        apply_edit(edit, file.items, file.count);
        file.count = edit.part == 0 ? edit.place % (file.count + 1) : file.count;
    }
    write_file(file.items, file.count);

    pending_edits = input;
    arena->ctx->use_avx2 &= !(choices.use & IS_PORTABLE);
    MlcModel *model = train_soundly(arena, &job->topics, job->options);
    MlcText written = {(const char *)file.items, file.count};
    bool is_intact = mlc_text_compare(written, job->file) == 0;
    REQUIRE(was_found == is_intact && (model || is_intact));
    return model != NULL;
}
