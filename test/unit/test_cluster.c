/* Balanced 2-means. */
#include "random_rows.h"
#include "sparse/cluster.h"

enum {
    LABELS = 96,
    COLUMNS = 64
};

static MlcTree cluster(MlcArena *arena, const MlcMatrix *embeddings, uint32_t leaf_size,
                       MlcClusterOptions options)
{
    uint32_t *support = NEW(arena, uint32_t, embeddings->row_count);
    for (uint32_t label = 0; label < embeddings->row_count; label++)
        support[label] = label % 7;
    MlcTree tree;
    assert_ok(arena->ctx,
              mlc_shape_tree(arena, embeddings->row_count, leaf_size, 3, &tree) &&
                  mlc_cluster_labels(arena, embeddings, support, &options, WHOLE_SPAN, &tree));
    return tree;
}

static MlcMatrix random_embeddings(MlcArena *arena, uint32_t count, uint32_t entries)
{
    MlcRandom random = {count};
    MlcMatrix matrix = {NEW(arena, MlcSparseRow, count), count, COLUMNS, {0}};
    for (uint32_t label = 0; label < count; label++)
        matrix.rows[label] = random_row(arena, &random, entries, COLUMNS);
    return matrix;
}

static void every_label_gets_one_slot_and_common_ones_come_first(void **state)
{
    for (uint32_t count = 1; count < LABELS; count += 5) {
        MlcMatrix embeddings = random_embeddings(*state, count, count % 3 * 4); /* some are empty */
        MlcTree tree =
            cluster(*state, &embeddings, 5, (MlcClusterOptions){count % 2, 20, 1, count % 4 < 2});
        int slots[LABELS] = {0};
        for (uint32_t leaf = mlc_first_leaf(&tree); leaf < tree.node_count; leaf++) {
            const uint32_t *labels = mlc_leaf_labels(&tree, leaf);
            for (uint32_t i = 0; i < mlc_tree_width(&tree, leaf); i++) {
                slots[labels[i]]++;
                assert_true(i == 0 || labels[i - 1] % 7 >= labels[i] % 7);
            }
        }
        for (uint32_t label = 0; label < count; label++)
            assert_int_equal(slots[label], 1);
    }
}

/* Label l is in cluster l % 4, and clusters 0 and 2, like 1 and 3, are alike. The rest is noise. */
static MlcMatrix planted_embeddings(MlcArena *arena)
{
    MlcMatrix matrix = random_embeddings(arena, LABELS, 12);
    for (uint32_t label = 0; label < LABELS; label++) {
        matrix.rows[label].entries[0] = (MlcEntry){COLUMNS + label % 2, 1};
        matrix.rows[label].entries[1] = (MlcEntry){COLUMNS + 2 + label % 4, 0.5F};
        scale_to_length_one(matrix.rows[label]);
    }
    matrix.column_count += 6;
    return matrix;
}

static int count_recoveries(MlcArena *arena, MlcClustering kind, uint32_t max_rounds)
{
    MlcMatrix embeddings = planted_embeddings(arena);
    int recoveries = 0;
    for (uint64_t seed = 0; seed < 20; seed++) {
        MlcTree tree = cluster(arena, &embeddings, LABELS / 4,
                               (MlcClusterOptions){kind, max_rounds, seed, false});
        bool pure = true;
        for (uint32_t slot = 0; slot < LABELS; slot++)
            pure &= tree.labels[slot] % 4 == tree.labels[slot - slot % (LABELS / 4)] % 4;
        recoveries += pure;
    }
    return recoveries;
}

/* k-means can stop at a local optimum, so a few seeds may miss. The seeding alone does not do. */
static void both_kinds_recover_planted_clusters(void **state)
{
    for (MlcClustering kind = 0; kind <= MLC_CLUSTER_PLAIN; kind++) {
        assert_in_range(count_recoveries(*state, kind, 20), 16, 20);
        assert_in_range(count_recoveries(*state, kind, 1), 0, 8);
    }
}

/* A label shares faint columns with some of its half, and has a strong one to itself. */
static int count_misplaced(MlcArena *arena, MlcClusterOptions options)
{
    MlcRandom random = {options.seed};
    MlcMatrix embeddings = random_embeddings(arena, LABELS, 5);
    embeddings.column_count = COLUMNS + LABELS;
    for (uint32_t label = 0; label < LABELS; label++) {
        MlcEntry *entries = embeddings.rows[label].entries;
        for (uint32_t i = 0; i < 4; i++)
            entries[i] = (MlcEntry){label % 2 * 32 + i * 8 + mlc_random_below(&random, 5), 0.1F};
        entries[4] = (MlcEntry){COLUMNS + label, 1};
        scale_to_length_one(embeddings.rows[label]);
    }
    MlcTree tree = cluster(arena, &embeddings, LABELS / 2, options);
    int odd = 0;
    for (uint32_t slot = 0; slot < LABELS / 2; slot++)
        odd += (int)(tree.labels[slot] % 2);
    return MLC_MIN(odd, LABELS / 2 - odd);
}

static void leaving_selves_out_frees_labels_from_their_first_half(void **state)
{
    int misplaced[2] = {0};
    for (uint64_t seed = 0; seed < 20; seed++) {
        for (int left_out = 0; left_out < 2; left_out++)
            misplaced[left_out] +=
                count_misplaced(*state, (MlcClusterOptions){seed % 2, 20, seed, left_out});
    }
    assert_in_range(misplaced[true], 0, misplaced[false] / 3);
    assert_true(misplaced[false] > 0);
}

/* With so few labels, a split ends only when nothing moves. */
static void assert_split_is_settled(const MlcMatrix *embeddings, const MlcTree *tree,
                                    MlcClustering kind)
{
    uint32_t count = tree->label_count, sizes[2] = {count / 2, count - count / 2};
    double centres[2][COLUMNS] = {0}, lengths[2] = {0};
    for (uint32_t column = 0; column < COLUMNS; column++) {
        for (uint32_t slot = 0; slot < count; slot++)
            centres[slot >= sizes[0]][column] +=
                value_at(embeddings->rows[tree->labels[slot]], column);
        for (int side = 0; side < 2; side++)
            lengths[side] = kind == MLC_CLUSTER_PLAIN ? sizes[side]
                                                      : hypot(lengths[side], centres[side][column]);
    }
    double most_on_left = -INFINITY;
    for (uint32_t slot = 0; slot < count; slot++) {
        double leaning = 0;
        for (uint32_t column = 0; column < COLUMNS; column++)
            leaning += value_at(embeddings->rows[tree->labels[slot]], column) *
                       (centres[1][column] / lengths[1] - centres[0][column] / lengths[0]);
        if (slot < sizes[0])
            most_on_left = fmax(most_on_left, leaning);
        else
            assert_true(leaning >= most_on_left - 1e-5);
    }
}

static void a_split_is_a_fixed_point_of_its_own_kind(void **state)
{
    MlcMatrix embeddings = random_embeddings(*state, 41, 30);
    /* Unequal lengths are what sets the two kinds apart. */
    for (uint32_t label = 0; label < embeddings.row_count; label++) {
        for (uint32_t i = 0; i < embeddings.rows[label].count; i++)
            embeddings.rows[label].entries[i].value *= (float)(1 + label % 5);
    }
    int differences = 0;
    for (uint64_t seed = 0; seed < 5; seed++) {
        MlcTree trees[2];
        for (MlcClustering kind = 0; kind <= MLC_CLUSTER_PLAIN; kind++) {
            trees[kind] =
                cluster(*state, &embeddings, 21, (MlcClusterOptions){kind, 100, seed, false});
            assert_split_is_settled(&embeddings, &trees[kind], kind);
        }
        differences += memcmp(trees[0].labels, trees[1].labels, 41 * sizeof(uint32_t)) != 0;
    }
    assert_true(differences > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_label_gets_one_slot_and_common_ones_come_first),
        TEST(both_kinds_recover_planted_clusters),
        TEST(leaving_selves_out_frees_labels_from_their_first_half),
        TEST(a_split_is_a_fixed_point_of_its_own_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
