/* The searches of hia_t5 over random taxonomies and weights, and then the method as a whole. */
#include "methods/hia_t5/search.h"
#include "methods/hia_t5/loss.h"
#include "random_grammar.h"
#include "model/predict/abilities.h"
#include "topics.h"

#define RATE 0.005

static const uint32_t text_ids[] = {9, 14, 6, 17, 1};
static const MlcList text = {text_ids, MLC_COUNT_OF(text_ids)};

/* An untrained network for a random grammar, with its text started. */
static MlcHiaDecoder *random_decoder(MlcArena *arena, MlcRandom *random, uint32_t most_nodes,
                                     uint32_t length_limit)
{
    MlcHia *hia = NEW(arena, MlcHia, 1);
    hia->grammar = random_grammar(arena, random, most_nodes, length_limit)->grammar;
    hia->header.full_softmax = mlc_random_below(random, 2);
    hia->header.constrained = mlc_random_below(random, 2);
    MlcT5Shape shape = mlc_fresh_t5_shape(GRAMMAR_TOKENS, 8, 1);
    shape.heads = shape.head_width = 2;
    shape.outputs = hia->header.full_softmax ? 0 : hia->grammar.header.symbol_count;
    MlcHiaDecoder *decoder = NEW(arena, MlcHiaDecoder, 1);
    *decoder = (MlcHiaDecoder){.hia = hia, .graph = mlc_graph_in(arena)};
    assert_ok(arena->ctx, mlc_declare_t5(arena, shape, &hia->t5) &&
                              mlc_initialise_weights(&hia->t5.weights, random_bits(random)) &&
                              mlc_start_hia_text(decoder, text));
    return decoder;
}

static MlcList symbols_of(MlcArena *arena, const MlcPrefix *end)
{
    uint32_t *symbols = NEW(arena, uint32_t, end->length);
    for (const MlcPrefix *prefix = end; prefix->parent; prefix = prefix->parent)
        symbols[prefix->length - 1] = prefix->symbol;
    return (MlcList){symbols, end->length};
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
    uint32_t nodes_written = 0;
    for (int round = 0; round < 300; round++) {
        MLC_SCRATCH(arena, ((MlcArena *)*state)->ctx);
        uint32_t limit = 1 + mlc_random_below(&random, 60), width = 1 + round % 4;
        MlcHiaDecoder *decoder = random_decoder(&arena, &random, MOST_GRAMMAR_NODES, limit);
        const MlcGrammar *grammar = &decoder->hia->grammar;
        bool is_allowed[2 * MOST_GRAMMAR_NODES];
        for (uint32_t node = 0; node < grammar->header.node_count; node++)
            is_allowed[node] =
                round % 3 == 0 || (grammar->nodes[node].is_label && mlc_random_below(&random, 2));
        mlc_allow_ancestors(grammar, is_allowed);
        MlcHiaSearch search = {decoder, round % 3 ? is_allowed : NULL, .goes_deep = round % 3 == 2};
        MlcBeam beam = search_with(&arena, &search, width);
        for (size_t i = 0; i < beam.ended.count; i++) {
            MlcList symbols = symbols_of(&arena, mlc_prefix_of(&search, &beam.ended.items[i]));
            MlcList nodes = read_valid_paths(&arena, grammar, tokens_of(&arena, grammar, symbols));
            assert_true(symbols.count <= limit + MLC_MAX_LABEL_TOKENS + 1);
            for (uint32_t j = 0; j < nodes.count; j++)
                assert_true(is_allowed[nodes.ids[j]]);
            nodes_written += nodes.count;
        }
    }
    assert_true(nodes_written > 1000);
}

static void barring_labels_that_were_not_written_changes_nothing(void **state)
{
    MlcRandom random = {5};
    uint32_t barred = 0;
    for (int round = 0; round < 200; round++) {
        MLC_SCRATCH(arena, ((MlcArena *)*state)->ctx);
        MlcHiaSearch plain = {.decoder = random_decoder(&arena, &random, MOST_GRAMMAR_NODES, 60)};
        const MlcGrammar *grammar = &plain.decoder->hia->grammar;
        const MlcPrefix *end = mlc_prefix_of(&plain, search_with(&arena, &plain, 1).ended.items);
        bool is_allowed[2 * MOST_GRAMMAR_NODES];
        for (uint32_t node = 0; node < grammar->header.node_count; node++)
            is_allowed[node] = grammar->nodes[node].is_label && mlc_random_below(&random, 2);
        for (const MlcWritten *written = end->written; written; written = written->previous)
            is_allowed[written->node] = true;
        mlc_allow_ancestors(grammar, is_allowed);
        for (uint32_t node = 0; node < grammar->header.node_count; node++)
            barred += !is_allowed[node];

        MlcHiaSearch filtered = {plain.decoder, is_allowed, .goes_deep = false};
        const MlcPrefix *same =
            mlc_prefix_of(&filtered, search_with(&arena, &filtered, 1).ended.items);
        assert_int_equal(same->length, end->length);
        assert_memory_equal(symbols_of(&arena, same).ids, symbols_of(&arena, end).ids,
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
        MlcHiaDecoder *decoder = random_decoder(&arena, &random, MOST_GRAMMAR_NODES, 60);
        const MlcGrammar *grammar = &decoder->hia->grammar;
        bool is_allowed[2 * MOST_GRAMMAR_NODES];
        for (uint32_t node = 0; node < grammar->header.node_count; node++)
            is_allowed[node] = grammar->nodes[node].is_label && mlc_random_below(&random, 2);
        mlc_allow_ancestors(grammar, is_allowed);
        MlcHiaSearch search = {decoder, is_allowed, .goes_deep = false};
        const MlcPrefix *end = mlc_prefix_of(&search, search_with(&arena, &search, 1).ended.items);
        MlcPrefix *within = mlc_choice_of(end->parent, MLC_SAME_LEVEL);
        if (!within || within->prob <= end->prob || !mlc_is_allowed_choice(within, is_allowed))
            continue;
        const MlcPrefix *names = mlc_follow_forced(&search.tree, within);
        for (const MlcPrefix *name = names->choices; name < names->choices + names->choice_count;
             name++)
            assert_true(!mlc_is_allowed_choice(name, is_allowed) ||
                        within->prob * name->prob <= end->prob);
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

static double plain_log_prob(MlcArena *arena, MlcHiaDecoder *decoder, const MlcPrefix *choice,
                             bool *is_likeliest)
{
    const MlcHia *hia = decoder->hia;
    const MlcPrefix *branch = choice->parent;
    const float *logits =
        logits_after(decoder, tokens_of(arena, &hia->grammar, symbols_of(arena, branch)));
    double own = logits[mlc_output_of_symbol(hia, choice->symbol)] + mlc_logit_offset(hia, choice),
           total = 0;
    for (uint32_t i = 0; i < branch->choice_count; i++) {
        double other = logits[mlc_output_of_symbol(hia, branch->choices[i].symbol)] +
                       mlc_logit_offset(hia, &branch->choices[i]);
        *is_likeliest &= other <= own + 1e-5;
        total += exp(other - own);
    }
    return -log(total);
}

/* By the training loss, which takes no part in the search. */
static double log_prob_of(MlcArena *arena, const MlcHia *hia, MlcList tokens)
{
    uint32_t *symbols = NEW(arena, uint32_t, tokens.count), row = 0;
    for (uint32_t i = 0; i < tokens.count; i++) {
        while (hia->grammar.tokens[symbols[i]] != tokens.ids[i])
            symbols[i]++;
    }
    MlcHiaLossData loss_data = {hia,
                                {(size_t[]){0, text.count}, text.ids, 1},
                                .symbols = {(size_t[]){0, tokens.count}, symbols, 1},
                                .weights = &(float){1}};
    MlcGraph graph = mlc_graph_in(arena);
    assert_ok(arena->ctx,
              mlc_add_hia_loss(&loss_data, &graph, &(MlcMicroBatch){&row, 1, .scale = 1}));
    return -graph.loss;
}

static void skipped_and_guessed_steps_change_no_result(void **state)
{
    MlcRandom random = {2};
    for (int round = 0; round < 60; round++) {
        MLC_SCRATCH(arena, ((MlcArena *)*state)->ctx);
        MlcHiaSearch search = {.decoder = random_decoder(&arena, &random, MOST_GRAMMAR_NODES, 25)};
        MlcBeam beam = search_with(&arena, &search, round % 2 ? 3 : 1);
        for (size_t i = 0; i < beam.ended.count; i++) {
            double log_prob = 0;
            bool is_greedy = true;
            for (const MlcPrefix *prefix = mlc_prefix_of(&search, &beam.ended.items[i]);
                 prefix->parent; prefix = prefix->parent)
                log_prob += plain_log_prob(&arena, search.decoder, prefix, &is_greedy);
            assert_near(beam.ended.items[i].log_prob, log_prob, 1e-4);
            const MlcHia *hia = search.decoder->hia;
            MlcList symbols = symbols_of(&arena, mlc_prefix_of(&search, &beam.ended.items[i]));
            if (hia->header.constrained)
                assert_near(log_prob_of(&arena, hia, tokens_of(&arena, &hia->grammar, symbols)),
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
        assert_ok(arena.ctx, mlc_start_beam(&beam, 4, 4, INFINITY) &&
                                 mlc_search_hia_unconstrained(decoder, &beam));
        assert_int_equal(beam.ended.count, 4);
        for (size_t i = 0; i < beam.ended.count; i++) {
            MlcList tokens;
            assert_ok(arena.ctx, mlc_hypothesis_tokens(&beam, &beam.ended.items[i], &tokens));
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

static void a_batch_changes_no_score(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, MLC_BATCH_TEXTS, 6, 1);
    MlcText texts[MLC_BATCH_TEXTS];
    for (int i = 0; i < MLC_BATCH_TEXTS; i++) {
        const char *body = topics.rows[i].input.body.bytes;
        /* Together they take several passes, and some are too long to take part. */
        for (int doubling = 0; doubling < i % 5; doubling++)
            body = format_text(arena, "%s %s", body, body);
        texts[i] = mlc_text(body);
    }
    MlcTrained trained = train(arena, &topics,
                               "{\"members\": [{\"method\": \"hia_t5\", \"width\": 32, \"layers\": "
                               "1, \"epochs\": 1, \"min_steps\": 0}]}");
    MlcModel *alone = open_trained(arena, &trained), *batched = open_trained(arena, &trained);
    assert_ok(arena->ctx, mlc_model_encode_batch(batched, texts, MLC_BATCH_TEXTS));
    for (int i = MLC_BATCH_TEXTS; i-- > 0;)
        assert_memory_equal(predict(arena, batched, texts[i].bytes, 3, NULL).items,
                            predict(arena, alone, texts[i].bytes, 3, NULL).items,
                            3 * sizeof(MlcCandidate));
}

static void training_may_go_on_from_a_trained_model(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 96, 6, 1), unseen = make_topics(arena, 60, 6, 2);
    MlcTrained first = train_hia(arena, &topics, RATE, "\"epochs\": 14");

    /* A seventh label adds a symbol, and the rate is too low to learn anything afresh. */
    Topics more = make_topics(arena, 98, 7, 3);
    more.pretrained = (MlcStartingPoint){first.image, first.image_bytes, 1};
    MlcTrained second = train_hia(arena, &more, 1e-7, "\"epochs\": 1, \"pretrained\": \"first\"");
    assert_true(precision_at_one(arena, open_trained(arena, &second), &unseen) >= 0.7);

    const char *whole = "{\"members\": [{\"method\": \"hia_t5\", \"pretrained\": \"first\", "
                        "\"full_softmax\": true}]}";
    assert_refused(arena->ctx, try_training(arena, &more, whole, &second), MLC_BAD_OPTION,
                   "whole output layer");
}

static void a_trained_decoder_keeps_all_its_layers(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 24, 6, 1);
    const char *options = "{\"members\": [{\"method\": \"hia_t5\", \"epochs\": 1, \"min_steps\": "
                          "0, \"max_tokens\": 4, %s}]}";
    MlcTrained first =
        train(arena, &topics, format_text(arena, options, "\"width\": 32, \"layers\": 3"));
    topics.pretrained = (MlcStartingPoint){first.image, first.image_bytes, 1};
    MlcTrained second = train(arena, &topics, format_text(arena, options, "\"pretrained\": \"m\""));
    MlcImageReader reader;
    MlcT5 t5;
    assert_ok(arena->ctx,
              mlc_open_image(arena->ctx, second.image, second.image_bytes, true, &reader));
    reader.member = 1;
    assert_ok(arena->ctx, mlc_open_t5(arena, &reader, &t5));
    assert_int_equal(t5.shape.decoder_layers, 3);
}

/* Verifying a pretrained model passes over the sections that it has no use for. */
static void the_tokens_of_a_starting_point_are_checked(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 24, 6, 1);
    MlcTrained first = train_hia(arena, &topics, RATE, "\"epochs\": 1"), second;
    MlcImageReader reader;
    size_t count;
    assert_ok(arena->ctx,
              mlc_open_image(arena->ctx, first.image, first.image_bytes, true, &reader));
    reader.member = 1;
    uint32_t *tokens = (uint32_t *)mlc_read_array(&reader, "outline.tokens", 0, 4, &count);
    tokens[count - 1] = UINT32_MAX;
    topics.pretrained = (MlcStartingPoint){first.image, first.image_bytes, 1};
    const char *options = "{\"members\": [{\"method\": \"hia_t5\", \"pretrained\": \"m\"}]}";
    assert_refused(arena->ctx, try_training(arena, &topics, options, &second), MLC_BAD_IMAGE,
                   "outline.tokens");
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
        TEST(a_batch_changes_no_score),
        TEST(training_may_go_on_from_a_trained_model),
        TEST(a_trained_decoder_keeps_all_its_layers),
        TEST(the_tokens_of_a_starting_point_are_checked),
        TEST(the_mask_loss_draws_attention_to_the_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
