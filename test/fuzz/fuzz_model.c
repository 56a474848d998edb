/*
 * Edits to the image of a specimen, section by section. An image that passes verification gets
 * every call, or has another model trained from it.
 */
#include <sanitizer/asan_interface.h>

#include "../unit/every_call.h"
#include "../unit/overlays.h"
#include "../unit/specimens.h"
#include "base/image.h"
#include "model/predict/call_options.h"
#include "edits.h"
#include "uses.h"
#include "../unit/objects.h"

#define MAX_EDITS 16
#define MAX_GROWTH 1024

/* Poisoned bytes between sections, so that the sanitizer sees a read that strays from one. */
#define GUARD_BYTES 256

/* Where the image's header keeps them. */
enum {
    COUNT_AT = 12,
    LENGTH_AT = 16,
    DIRECTORY_AT = 24
};

enum {
    RESIZE_SECTION = EDIT_KINDS,
    DROP_SECTION,
    GRAFT_SECTION, /* from any specimen */
    GRAFT_MEMBER,
    EDIT_DIRECTORY,
    IMAGE_EDIT_KINDS
};

/* The bits of Choices.use. */
enum {
    FILTER_BITS = 3,
    IS_PORTABLE = 4,
    WANTS_ALL = 8,
    RARE_BITS = 0xF0, /* these uses are slow */
    EXPLAINS = 0x10,
    TRAINS = 0x20,
    LEARNS = 0x30
};

static MlcImageReader images[SPECIMENS];
static Topics few_rows;

void make_seeds(Seeds *seeds)
{
    few_rows = make_topics(seeds->arena, 3, 3, 1);
    for (uint8_t i = 0; i < SPECIMENS; i++) {
        MlcText image = make_specimen(seeds->arena, &specimens[i]);
        REQUIRE(mlc_open_image(seeds->arena->ctx, image.bytes, image.length, true, &images[i]));
        add_idle_seed(seeds, (Choices){i, WANTS_ALL});
        add_idle_seed(seeds, (Choices){i, IS_PORTABLE | (1 + i % 3)});
        add_idle_seed(seeds, (Choices){i, specimens[i].options ? EXPLAINS : TRAINS});
        if (specimens[i].options)
            add_idle_seed(seeds, (Choices){i, LEARNS});
    }
    seeds->rounds = 600;
}

typedef struct Draft {
    MlcArena *arena;
    MLC_VECTOR(MlcSection) sections; /* of two with one name, a reader finds the first */
    MLC_VECTOR(Edit) directory_edits;
} Draft;

static void put_first(Draft *draft, const MlcImageReader *image, uint32_t index)
{
    REQUIRE(MLC_RESERVE(draft->arena, &draft->sections, draft->sections.count + 1));
    MlcSection *sections = draft->sections.items;
    memmove(sections + 1, sections, draft->sections.count++ * sizeof(*sections));
    *sections =
        (MlcSection){image->sections[index], .bytes = image->bytes + image->sections[index].offset};
}

static uint8_t *copy_section(Draft *draft, MlcSection *section, size_t length)
{
    uint8_t *copy = MLC_NEW(draft->arena, uint8_t, length);
    REQUIRE(copy);
    section->bytes = memcpy(copy, section->bytes, MLC_MIN(length, section->entry.bytes));
    section->entry.bytes = length;
    return copy;
}

static void edit_draft(Draft *draft, Edit edit)
{
    REQUIRE(draft->sections.count > 0);
    MlcSection *section = &draft->sections.items[edit.part % draft->sections.count];
    const MlcImageReader *donor = &images[edit.value % SPECIMENS];
    size_t length = section->entry.bytes;
    edit.kind %= IMAGE_EDIT_KINDS;
    switch (edit.kind) {
    case RESIZE_SECTION:
        length += (size_t)(int8_t)edit.value << edit.place % 8;
        (void)copy_section(draft, section, length > section->entry.bytes + MAX_GROWTH ? 0 : length);
        break;
    case DROP_SECTION:
        section->entry.member = UINT32_MAX;
        break;
    case GRAFT_SECTION:
        put_first(draft, donor, edit.part % donor->section_count);
        break;
    case GRAFT_MEMBER:
        for (uint32_t i = 0; i < donor->section_count; i++) {
            if (donor->sections[i].member == edit.part % 3U)
                put_first(draft, donor, i);
        }
        break;
    case EDIT_DIRECTORY:
        edit.kind = edit.part;
        REQUIRE(MLC_PUSH(draft->arena, &draft->directory_edits, edit));
        break;
    default:
        apply_edit(edit, copy_section(draft, section, length), length);
    }
}

static MlcText lay_out(Draft *draft)
{
    uint32_t count = (uint32_t)draft->sections.count;
    uint64_t directory_end = DIRECTORY_AT + count * sizeof(MlcSectionEntry), end = directory_end;
    for (uint32_t i = 0; i < count; i++) {
        MlcSectionEntry *entry = &draft->sections.items[i].entry;
        entry->offset = mlc_round_up(end + GUARD_BYTES, MLC_CACHE_LINE);
        end = entry->offset + entry->bytes + MLC_IMAGE_SLACK;
    }
    uint8_t *image = MLC_NEW(draft->arena, uint8_t, end);
    REQUIRE(image);
    memcpy(image, images[0].bytes, COUNT_AT);
    memcpy(image + COUNT_AT, &count, sizeof(count));
    memcpy(image + LENGTH_AT, &end, sizeof(end));
    for (uint32_t i = 0; i < count; i++) {
        const MlcSection *section = &draft->sections.items[i];
        uint8_t *start = image + section->entry.offset;
        ((MlcSectionEntry *)(image + DIRECTORY_AT))[i] = section->entry;
        memcpy(start, section->bytes, section->entry.bytes);
        /* An edited directory may rightly point between the sections. */
        if (draft->directory_edits.count == 0)
            ASAN_POISON_MEMORY_REGION(start - GUARD_BYTES, GUARD_BYTES);
    }
    for (size_t i = 0; i < draft->directory_edits.count; i++)
        apply_edit(draft->directory_edits.items[i], image, directory_end);
    return (MlcText){(const char *)image, end};
}

static bool train_from(MlcArena *arena, MlcText image, const Specimen *specimen)
{
    bool is_t5 = strstr(specimen->options ? specimen->options : specimen->checkpoint, "t5");
    const char *options = format_text(
        arena,
        "{\"members\": [{\"method\": \"%s\", \"pretrained\": \"edited\", \"tuned_layers\": 1, "
        "\"max_tokens\": 4, \"epochs\": 1, \"min_steps\": 0}], \"validation\": 0}",
        is_t5 ? "hia_t5" : "xtransformer");
    few_rows.pretrained = (MlcStartingPoint){image.bytes, image.length, 0};
    return train_soundly(arena, &few_rows, options) != NULL;
}

static bool call_model(MlcArena *arena, MlcText image, uint8_t use)
{
    static const char *const filters[] = {
        NULL, "{\"deny\": \"t0002\", \"ancestors\": \"none\", \"min_precision\": 0.5}",
        "{\"under\": \"f0\", \"ancestors\": \"add\"}", "{\"allow\": \"t0004\", \"beam\": 3}"};
    Calls calls = {arena->ctx, mlc_model_open(arena, image.bytes, image.length),
                   mlc_text(SPECIMEN_TEXT), .k = use & WANTS_ALL ? INT64_MAX : 2,
                   .explains = (use & RARE_BITS) == EXPLAINS};
    REQUIRE(calls.model || arena->ctx->error.status != MLC_BAD_IMAGE);
    if (calls.model && mlc_model_schema(calls.model)->count > 0) {
        /* A damaged name need not be UTF-8, which the server checks in a term. */
        calls.explains = false;
        if (!mlc_model_stored_text(calls.model, make_object(arena, SAMPLE_ENTRIES), &calls.body))
            return false;
    }
    return calls.model &&
           ((use & RARE_BITS) != LEARNS || change_model(arena, calls.model, SPECIMEN_TEXT)) &&
           served_if_able(arena->ctx,
                          mlc_model_parse_options(calls.model, arena, filters[use & FILTER_BITS],
                                                  &calls.options)) &&
           make_every_call(&calls);
}

bool try_input(MlcArena *arena, MlcText input)
{
    Choices choices;
    if (!take_choices(&input, &choices))
        return true;
    size_t subject = choices.subject % SPECIMENS;
    Draft draft = {.arena = arena};
    for (uint32_t i = images[subject].section_count; i-- > 0;)
        put_first(&draft, &images[subject], i);
    Edit edit;
    for (int i = 0; i < MAX_EDITS && take_edit(&input, &edit); i++)
        edit_draft(&draft, edit);

    MlcText image = lay_out(&draft);
    arena->ctx->use_avx2 &= !(choices.use & IS_PORTABLE);
    if (!mlc_model_verify(arena->ctx, image.bytes, image.length))
        return false;
    return (choices.use & RARE_BITS) == TRAINS ? train_from(arena, image, &specimens[subject])
                                               : call_model(arena, image, choices.use);
}
