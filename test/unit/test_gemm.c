/* Products against sums in double. Each operand has a heap block of exactly its own size. */
#include "base/bits.h"
#include "base/cpu.h"
#include "harness.h"
#include "nn/kernels/bf16.h"
#include "nn/kernels/gemm.h"
#include "random_products.h"

/* Around the edges of tiles, panels and blocks. */
static size_t random_size(MlcRandom *random, bool is_large)
{
    static const size_t large[] = {63, 64, 65, 97, 121, 129, 257, 300};
    return is_large ? large[mlc_random_below(random, MLC_COUNT_OF(large))]
                    : mlc_random_below(random, 36);
}

static MlcGemm random_shape(MlcRandom *random, uint32_t turn)
{
    return (MlcGemm){
        .rows = turn % 3 ? random_size(random, turn % 7 == 0) : 1 + turn / 3 % 6,
        .columns = random_size(random, turn % 4 == 0),
        .depth = random_size(random, turn % 5 == 0),
    };
}

static void test_every_layout_gives_the_sums(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {1};
    for (uint32_t turn = 0; turn < 500; turn++) {
        use_kernels(arena->ctx, mlc_random_below(&random, KERNELS_COUNT));
        RandomProduct made = make_product(&random, random_shape(&random, turn));
        mlc_gemm(arena->ctx, NULL, &made.product);
        assert_multiplied(&made);
        free_product(&made);
    }
}

static void test_a_wide_product_is_cut_into_bands(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {2};
    for (int turn = 0; turn < 4; turn++) {
        RandomProduct made =
            make_product(&random, (MlcGemm){.rows = 2, .columns = 4200, .depth = 5});
        mlc_gemm(arena->ctx, NULL, &made.product);
        assert_multiplied(&made);
        free_product(&made);
    }
}

static void test_a_row_does_not_depend_on_the_others(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {3};
    for (uint32_t turn = 0; turn < 150; turn++) {
        use_kernels(arena->ctx, mlc_random_below(&random, KERNELS_COUNT));
        RandomProduct made = make_product(&random, random_shape(&random, turn));
        mlc_gemm(arena->ctx, NULL, &made.product);
        MlcGemm alone = made.product;
        alone.rows = 1;
        for (size_t row = 0; row < made.product.rows; row++) {
            alone.left = mlc_operand_from(made.product.left, row, 0);
            alone.result = made.before + row * alone.result_stride;
            mlc_gemm(arena->ctx, NULL, &alone);
        }
        assert_memory_equal(made.before, made.product.result, made.result_count * sizeof(float));
        free_product(&made);
    }
}

static void test_avx512_agrees_with_avx2_to_the_bit(void **state)
{
    MlcArena *arena = *state;
    if (!mlc_cpu_has_avx512())
        skip();
    MlcRandom random = {5};
    for (uint32_t turn = 0; turn < 300; turn++) {
        RandomProduct made = make_product(&random, random_shape(&random, turn));
        MlcGemm twin = made.product;
        twin.result = made.before;
        use_kernels(arena->ctx, AVX512_KERNELS);
        mlc_gemm(arena->ctx, NULL, &made.product);
        use_kernels(arena->ctx, AVX2_KERNELS);
        mlc_gemm(arena->ctx, NULL, &twin);
        assert_memory_equal(twin.result, made.product.result, made.result_count * sizeof(float));
        free_product(&made);
    }
}

/* To the nearest, and from halfway to the even one. */
static void round_to_bf16(MlcOperand matrix, size_t rows, size_t columns)
{
    for (size_t i = 0; i < rows * columns; i++) {
        float *value = (float *)mlc_operand_from(matrix, i / columns, i % columns).values;
        uint32_t bits = mlc_load32(value);
        bits = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000;
        memcpy(value, &bits, sizeof(bits));
    }
}

static void test_bf16_gives_the_sums_of_the_rounded_operands(void **state)
{
    MlcArena *arena = *state;
    if (!mlc_has_fast_bf16(arena->ctx))
        skip();
    MlcRandom random = {6};
    /* What an earlier product left there must not matter. */
    void *scratch =
        memset(NEW(arena, uint8_t, MLC_BF16_SCRATCH_BYTES), 0xFF, MLC_BF16_SCRATCH_BYTES);
    const MlcGemm several_blocks[] = {{.rows = 385, .columns = 70, .depth = 33},
                                      {.rows = 384, .columns = 3, .depth = 512},
                                      {.rows = 7, .columns = 65, .depth = 1027}};
    for (uint32_t turn = 0; turn < 300; turn++) {
        MlcGemm shape = turn < 18 ? several_blocks[turn % 3] : random_shape(&random, turn);
        shape.rows += shape.rows == 0;
        shape.depth += shape.depth == 0;
        RandomProduct made = make_product(&random, shape);
        mlc_bf16_gemm(arena->ctx, &made.product, NULL, scratch);
        round_to_bf16(made.product.left, shape.rows, shape.depth);
        round_to_bf16(made.product.right, shape.depth, shape.columns);
        assert_multiplied(&made);
        free_product(&made);
    }
}

static bool always(void *context)
{
    return true;
}

static void test_a_large_product_can_be_cancelled(void **state)
{
    MlcArena *arena = *state;
    RandomProduct made =
        make_product(&(MlcRandom){4}, (MlcGemm){.rows = 500, .columns = 20, .depth = 20});
    arena->ctx->host.interrupted = always;
    mlc_gemm(arena->ctx, NULL, &made.product);
    size_t last = made.result_count - 1;
    assert_true(made.product.result[last] == made.before[last]);
    assert_refused(arena->ctx, false, MLC_CANCELLED, "interrupted");
    free_product(&made);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_every_layout_gives_the_sums),
        TEST(test_a_wide_product_is_cut_into_bands),
        TEST(test_a_row_does_not_depend_on_the_others),
        TEST(test_avx512_agrees_with_avx2_to_the_bit),
        TEST(test_bf16_gives_the_sums_of_the_rounded_operands),
        TEST(test_a_large_product_can_be_cancelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
