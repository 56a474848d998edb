#include "random_products.h"

static float *random_floats(MlcRandom *random, size_t count)
{
    float *values = malloc(MLC_MAX(count * sizeof(float), 1));
    assert_that(values, "out of memory");
    for (size_t i = 0; i < count; i++)
        values[i] = random_between(random, -1, 1);
    return values;
}

static size_t random_step(MlcRandom *random, size_t length)
{
    static const size_t gaps[] = {0, 0, 3, 70};
    return length + gaps[mlc_random_below(random, MLC_COUNT_OF(gaps))];
}

static size_t extent(size_t lines, size_t step, size_t length)
{
    return lines ? (lines - 1) * step + length : 0;
}

static MlcOperand random_operand(MlcRandom *random, size_t rows, size_t columns)
{
    bool is_transposed = mlc_random_below(random, 2);
    size_t lines = is_transposed ? columns : rows, length = is_transposed ? rows : columns;
    size_t step = random_step(random, length);
    const float *values = random_floats(random, extent(lines, step, length));
    return is_transposed ? mlc_transposed(values, step) : mlc_row_major(values, step);
}

RandomProduct make_product(MlcRandom *random, MlcGemm shape)
{
    RandomProduct made = {.product = shape};
    MlcGemm *product = &made.product;
    product->left = random_operand(random, shape.rows, shape.depth);
    product->right = random_operand(random, shape.depth, shape.columns);
    product->adds = mlc_random_below(random, 2);
    product->result_stride = random_step(random, shape.columns);
    made.result_count = extent(shape.rows, product->result_stride, shape.columns);
    MlcRandom same = *random;
    product->result = random_floats(random, made.result_count);
    made.before = random_floats(&same, made.result_count);
    return made;
}

void free_product(RandomProduct *made)
{
    free((void *)made->product.left.values);
    free((void *)made->product.right.values);
    free(made->product.result);
    free(made->before);
}

void assert_multiplied(const RandomProduct *made)
{
    const MlcGemm *product = &made->product;
    for (size_t at = 0; at < made->result_count; at++) {
        size_t row = at / product->result_stride, column = at % product->result_stride;
        if (column >= product->columns) {
            assert_true(product->result[at] == made->before[at]);
            continue;
        }
        double sum = product->adds ? made->before[at] : 0;
        for (size_t k = 0; k < product->depth; k++)
            sum += (double)*mlc_operand_from(product->left, row, k).values *
                   *mlc_operand_from(product->right, k, column).values;
        assert_near(product->result[at], sum, 1e-6 + 2e-7 * (double)product->depth);
    }
}
