/* The searches of hia_t5 over random taxonomies and weights, and then the method as a whole. */
#include "methods/hia_t5/search.h"
#include "methods/hia_t5/teaching.h"
#include "random_outline.h"
#include "topics.h"

#define RATE 0.005

static const uint32_t text_ids[] = {9, 14, 6, 17, 1};
static const MlcList text = {text_ids, MLC_COUNT_OF(text_ids)};

/* An untrained network for a random outline, with its text started. */
static MlcHiaDecoder *random_decoder(MlcArena *arena, MlcRandom *random, uint32_t most_nodes,
                                     uint32_t length_limit)
{
    MlcHia *hia = NEW(arena, MlcHia, 1);
    hia->outline = random_outline(arena, random, most_nodes, length_limit)->outline;
    hia->header.full_softmax = mlc_random_below(random, 2);
    hia->header.constrained = mlc_random_below(random, 2);
    MlcT5Shape shape = mlc_fresh_t5_shape(OUTLINE_TOKENS, 8, 1);
    shape.heads = shape.head_width = 2;
    shape.outputs = hia->header.full_softmax ? 0 : hia->outline.header.letter_count;
    MlcHiaDecoder *decoder = NEW(arena, MlcHiaDecoder, 1);
    *decoder = (MlcHiaDecoder){.hia = hia, .graph = mlc_graph_in(arena)};
    assert_ok(arena->ctx, mlc_declare_t5(arena, shape, &hia->t5) &&
                              mlc_initialise_weights(&hia->t5.weights, random_bits(random)) &&
                              mlc_start_hia_text(decoder, text));
    return decoder;
}

static MlcList letters_of(MlcArena *arena, const MlcPrefix *end)
{
    uint32_t *letters = NEW(arena, uint32_t, end->length);
    for (const MlcPrefix *prefix = end; prefix->parent; prefix = prefix->parent)
        letters[prefix->length - 1] = prefix->letter;
    return (MlcList){letters, end->length};
}

static MlcBeam search_with(MlcArena *arena, MlcHiaSearch *search, uint32_t width)
{
    MlcBeam beam = {.arena = arena};
    assert_ok(arena->ctx, mlc_start_hia_search(arena, search) &&
                              mlc_start_beam(&beam, width, width, INFINITY) &&
                              mlc_run_hia_search(search, &beam));
    assert_true(beam.ended.count > 0);
    return beam;
}

static void an_untrained_network_writes_only_valid_paths(void **state)
{
    MlcRandom random = {1};
    uint32_t terms_written = 0;
    for (int round = 0; round < 300; round++) {
        MLC_SCRATCH(arena, ((MlcArena *)*state)->ctx);
        uint32_t limit = 1 + mlc_random_below(&random, 60), width = 1 + round % 4;
        MlcHiaDecoder *decoder = random_decoder(&arena, &random, MOST_OUTLINE_NODES, limit);
        const MlcOutline *outline = &decoder->hia->outline;
        bool is_open[2 * MOST_OUTLINE_NODES];
        for (uint32_t term = 0; term < outline->header.term_count; term++)
            is_open[term] =
                round % 3 == 0 || (outline->terms[term].is_label && mlc_random_below(&random, 2));
        mlc_open_ancestors(outline, is_open);
        MlcHiaSearch search = {decoder, round % 3 ? is_open : NULL, .goes_deep = round % 3 == 2};
        MlcBeam beam = search_with(&arena, &search, width);
        for (size_t i = 0; i < beam.ended.count; i++) {
            MlcList letters = letters_of(&arena, mlc_prefix_of(&search, &beam.ended.items[i]));
            MlcList terms = read_valid_paths(&arena, outline, tokens_of(&arena, outline, letters));
            assert_true(letters.count <= limit + MLC_MAX_SPELLING + 1);
            for (uint32_t j = 0; j < terms.count; j++)
                assert_true(is_open[terms.ids[j]]);
            terms_written += terms.count;
        }
    }
    assert_true(terms_written > 1000);
}

static void barring_labels_that_were_not_written_changes_nothing(void **state)
{
    MlcRandom random = {5};
    uint32_t barred = 0;
    for (int round = 0; round < 200; round++) {
        MLC_SCRATCH(arena, ((MlcArena *)*state)->ctx);
        MlcHiaSearch plain = {.decoder = random_decoder(&arena, &random, MOST_OUTLINE_NODES, 60)};
        const MlcOutline *outline = &plain.decoder->hia->outline;
        const MlcPrefix *end = mlc_prefix_of(&plain, search_with(&arena, &plain, 1).ended.items);
        bool is_open[2 * MOST_OUTLINE_NODES];
        for (uint32_t term = 0; term < outline->header.term_count; term++)
            is_open[term] = outline->terms[term].is_label && mlc_random_below(&random, 2);
        for (const MlcWritten *written = end->written; written; written = written->previous)
            is_open[written->term] = true;
        mlc_open_ancestors(outline, is_open);
        for (uint32_t term = 0; term < outline->header.term_count; term++)
            barred += !is_open[term];

        MlcHiaSearch filtered = {plain.decoder, is_open, .goes_deep = false};
        const MlcPrefix *same =
            mlc_prefix_of(&filtered, search_with(&arena, &filtered, 1).ended.items);
        assert_int_equal(same->length, end->length);
        assert_memory_equal(letters_of(&arena, same).ids, letters_of(&arena, end).ids,
                            end->length * sizeof(uint32_t));
    }
    assert_true(barred > 200);
}

static void a_sequence_ends_where_the_open_names_are_less_likely(void **state)
{
    MlcRandom random = {6};
    uint32_t ends_in_place_of_a_barred_name = 0;
    for (int round = 0; round < 200; round++) {
        MLC_SCRATCH(arena, ((MlcArena *)*state)->ctx);
        MlcHiaDecoder *decoder = random_decoder(&arena, &random, MOST_OUTLINE_NODES, 60);
        const MlcOutline *outline = &decoder->hia->outline;
        bool is_open[2 * MOST_OUTLINE_NODES];
        for (uint32_t term = 0; term < outline->header.term_count; term++)
            is_open[term] = outline->terms[term].is_label && mlc_random_below(&random, 2);
        mlc_open_ancestors(outline, is_open);
        MlcHiaSearch search = {decoder, is_open, .goes_deep = false};
        const MlcPrefix *end = mlc_prefix_of(&search, search_with(&arena, &search, 1).ended.items);
        MlcPrefix *within = mlc_choice_of(end->parent, MLC_WITHIN);
        if (!within || within->chance <= end->chance || !mlc_is_open_choice(within, is_open))
            continue;
        const MlcPrefix *names = mlc_follow_forced(&search.tree, within);
        for (const MlcPrefix *name = names->choices; name < names->choices + names->choice_count;
             name++)
            assert_true(!mlc_is_open_choice(name, is_open) ||
                        within->chance * name->chance <= end->chance);
        ends_in_place_of_a_barred_name++;
    }
    assert_true(ends_in_place_of_a_barred_name > 0);
}

/* The logits after a prefix, from a decoder that is given nothing else. */
static const float *logits_after(MlcHiaDecoder *decoder, MlcList tokens)
{
    uint32_t slot = MLC_NO_ID;
    mlc_restart_hia_decoder(decoder);
    for (uint32_t i = 0; i <= tokens.count; i++)
        assert_ok(decoder->graph.ctx,
                  mlc_queue_hia_token(decoder, i ? tokens.ids[i - 1] : 0, slot, &slot));
    MlcTensor *logits = mlc_step_hia_decoder(decoder, (MlcList){&slot, 1});
    assert_ok(decoder->graph.ctx, logits);
    return logits->values;
}

static double plain_log_chance(MlcArena *arena, MlcHiaDecoder *decoder, const MlcPrefix *choice,
                               bool *is_likeliest)
{
    const MlcHia *hia = decoder->hia;
    const MlcPrefix *fork = choice->parent;
    const float *logits =
        logits_after(decoder, tokens_of(arena, &hia->outline, letters_of(arena, fork)));
    double own = logits[mlc_output_of_letter(hia, choice->letter)] + mlc_logit_offset(hia, choice),
           total = 0;
    for (uint32_t i = 0; i < fork->choice_count; i++) {
        double other = logits[mlc_output_of_letter(hia, fork->choices[i].letter)] +
                       mlc_logit_offset(hia, &fork->choices[i]);
        *is_likeliest &= other <= own + 1e-5;
        total += exp(other - own);
    }
    return -log(total);
}

/* By the training loss, which takes no part in the search. */
static double log_prob_of(MlcArena *arena, const MlcHia *hia, MlcList tokens)
{
    uint32_t *letters = NEW(arena, uint32_t, tokens.count), row = 0;
    for (uint32_t i = 0; i < tokens.count; i++) {
        while (hia->outline.tokens[letters[i]] != tokens.ids[i])
            letters[i]++;
    }
    MlcHiaLessons lessons = {hia,
                             {(size_t[]){0, text.count}, text.ids, 1},
                             .letters = {(size_t[]){0, tokens.count}, letters, 1},
                             .weights = &(float){1}};
    MlcGraph graph = mlc_graph_in(arena);
    assert_ok(arena->ctx, mlc_add_hia_loss(&lessons, &graph, &(MlcPortion){&row, 1, .scale = 1}));
    return -graph.loss;
}

static void skipped_and_guessed_steps_change_no_result(void **state)
{
    MlcRandom random = {2};
    for (int round = 0; round < 60; round++) {
        MLC_SCRATCH(arena, ((MlcArena *)*state)->ctx);
        MlcHiaSearch search = {.decoder = random_decoder(&arena, &random, MOST_OUTLINE_NODES, 25)};
        MlcBeam beam = search_with(&arena, &search, round % 2 ? 3 : 1);
        for (size_t i = 0; i < beam.ended.count; i++) {
            double log_prob = 0;
            bool is_greedy = true;
            for (const MlcPrefix *prefix = mlc_prefix_of(&search, &beam.ended.items[i]);
                 prefix->parent; prefix = prefix->parent)
                log_prob += plain_log_chance(&arena, search.decoder, prefix, &is_greedy);
            assert_near(beam.ended.items[i].log_prob, log_prob, 1e-4);
            const MlcHia *hia = search.decoder->hia;
            MlcList letters = letters_of(&arena, mlc_prefix_of(&search, &beam.ended.items[i]));
            if (hia->header.constrained)
                assert_near(log_prob_of(&arena, hia, tokens_of(&arena, &hia->outline, letters)),
                            log_prob, 1e-4);
            assert_true(is_greedy || beam.width > 1);
        }
    }
}

static void a_full_beam_holds_all_the_probability(void **state)
{
    MlcRandom random = {3};
    for (int round = 0; round < 30; round++) {
        MLC_SCRATCH(arena, ((MlcArena *)*state)->ctx);
        MlcHiaSearch search = {.decoder = random_decoder(&arena, &random, 3, 1000)};
        MlcBeam beam = search_with(&arena, &search, 32);
        double total = 0;
        for (size_t i = 0; i < beam.ended.count; i++)
            total += expf(beam.ended.items[i].log_prob);
        assert_near(total, 1, 1e-4);
    }
}

static void a_free_search_agrees_with_the_training_loss(void **state)
{
    MlcRandom random = {4};
    for (int round = 0; round < 40; round++) {
        MLC_SCRATCH(arena, ((MlcArena *)*state)->ctx);
        MlcHiaDecoder *decoder = random_decoder(&arena, &random, 8, 6);
        MlcBeam beam = {.arena = &arena};
        assert_ok(arena.ctx,
                  mlc_start_beam(&beam, 4, 4, INFINITY) && mlc_search_hia_freely(decoder, &beam));
        assert_int_equal(beam.ended.count, 4);
        for (size_t i = 0; i < beam.ended.count; i++) {
            MlcList tokens;
            assert_ok(arena.ctx, mlc_spell_hypothesis(&beam, &beam.ended.items[i], &tokens));
            assert_true(tokens.count <= 7 && tokens.ids[tokens.count - 1] == 1);
            if (!decoder->hia->header.full_softmax && !decoder->hia->header.constrained)
                assert_near(beam.ended.items[i].log_prob, log_prob_of(&arena, decoder->hia, tokens),
                            1e-4);
        }
    }
}

static MlcTrained train_hia(MlcArena *arena, const Topics *topics, double rate, const char *more)
{
    return train(arena, topics,
                 format_text(arena,
                             "{\"threads\": 2, \"rescore\": false, \"members\": [{\"method\": "
                             "\"hia_t5\", \"width\": 32, \"layers\": 1, \"max_tokens\": 12, "
                             "\"min_steps\": 0, \"batch_size\": 8, \"learning_rate\": %g, "
                             "\"dropout\": 0, %s}]}",
                             rate, more));
}

static void the_method_learns_and_scores_under_a_filter(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 96, 6, 1), unseen = make_topics(arena, 60, 6, 2);
    add_taxonomy(arena, &topics);
    MlcTrained trained = train_hia(arena, &topics, RATE, "\"epochs\": 14, \"precision\": \"int8\"");
    MlcModel *model = open_trained(arena, &trained);
    assert_true(precision_at_one(arena, model, &unseen) >= 0.8);
    assert_int_equal(predict(arena, model, "zzqx vlorp ?!", 3, NULL).count, 0);

    const char *body = format_text(arena, "%.*s", MLC_QUOTE(topics.rows[0].input.body));
    MlcRanking all = predict(arena, model, body, 6, NULL);
    MlcRanking filtered = predict(arena, model, body, 6, "{\"deny\": \"t0004\"}");
    assert_true(all.count == 6 && filtered.count == 5);
    assert_int_equal(filtered.items[0].id, all.items[0].id);
    assert_near(filtered.items[0].log_score, all.items[0].log_score, 1e-6);
    assert_memory_equal(predict(arena, model, body, 6, NULL).items, all.items,
                        all.count * sizeof(MlcCandidate));
}

static double figure_of(const MlcTrained *trained, const char *name)
{
    const MlcHistory *history = trained->histories[0];
    for (size_t i = 0; i < history->figures.count; i++) {
        if (strcmp(history->figures.items[i].name, name) == 0)
            return history->figures.items[i].value;
    }
    fail_at(__FILE__, __LINE__, "no figure %s", name);
}

static void the_mask_loss_draws_attention_to_the_path(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_named_topics(arena);
    const char *with = "\"epochs\": 2, \"audit_rows\": 10, \"pamm_weight\": 1";
    MlcTrained masked = train_hia(arena, &topics, RATE, with),
               again = train_hia(arena, &topics, RATE, with);
    MlcTrained plain =
        train_hia(arena, &topics, RATE,
                  "\"epochs\": 2, \"audit_rows\": 10, \"pamm_weight\": 0, \"constrained\": false");
    assert_true(same_image(&masked, &again));
    double strays = 1 - figure_of(&plain, "attention_on_path");
    assert_true(strays > 0.01 && 1 - figure_of(&masked, "attention_on_path") < strays / 10);
    assert_true(isnan(figure_of(&masked, "invalid_paths")));
    MlcTrained untaught = train_hia(arena, &topics, 1e-8,
                                    "\"epochs\": 1, \"audit_rows\": 10, \"constrained\": false");
    assert_true(figure_of(&untaught, "invalid_paths") > 0.5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_untrained_network_writes_only_valid_paths),
        TEST(barring_labels_that_were_not_written_changes_nothing),
        TEST(a_sequence_ends_where_the_open_names_are_less_likely),
        TEST(skipped_and_guessed_steps_change_no_result),
        TEST(a_full_beam_holds_all_the_probability),
        TEST(a_free_search_agrees_with_the_training_loss),
        TEST(the_method_learns_and_scores_under_a_filter),
        TEST(the_mask_loss_draws_attention_to_the_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
