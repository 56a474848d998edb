/*
 * A guess at the peak memory of a fit, made before any of it is spent. The constants come from
 * real collections of short and long texts with tens to tens of thousands of labels.
 */
#include <math.h>

#include "methods/linear/parts.h"
#include "text/fields.h"

/* Bytes of text for each distinct word, prefix, pair and piece of a row. */
#define BYTES_PER_WORD 10.0
#define BYTES_PER_PREFIX 18.0
#define BYTES_PER_PAIR 7.0
#define BYTES_PER_PIECE 0.6

/* The tables that number the features, for each entry of the matrix. Most pairs are new. */
#define TABLE_BYTES_PER_PAIR 30.0
#define TABLE_BYTES_PER_ENTRY 8.0

/* A label's weights grow with the root of its rows' entries, and are copied while packed. */
#define WEIGHT_BYTES 65.0
#define PACKING_COPIES 1.5

/* Partly filled slabs and working arrays, which small collections never grow to. */
#define BYTES_PER_THREAD 8e6
#define THREAD_BYTES_PER_TEXT_BYTE 8.0

#define BYTES_PER_LABEL 100.0
#define BYTES_PER_ROW 150.0

size_t mlc_estimate_linear_memory(const MlcDataset *data, const MlcFeatureOptions *options,
                                  uint32_t trees, int threads)
{
    double text_bytes = 0, root_support = 0;
    for (uint32_t row = 0; row < data->row_count; row++)
        text_bytes += (double)mlc_field_lines(data->texts[row]).length;
    for (uint32_t label = 0; label < data->label_count; label++)
        root_support += sqrt(data->support[label]);

    double words = text_bytes / BYTES_PER_WORD;
    double pairs = options->pair_weight > 0 ? text_bytes / BYTES_PER_PAIR : 0;
    double prefixes = options->prefix_weight > 0 ? text_bytes / BYTES_PER_PREFIX : 0;
    prefixes = options->piece_weight > 0 ? text_bytes / BYTES_PER_PIECE : prefixes;
    double leading = options->leading_weight > 0
                         ? fmin(words, (double)options->leading_words * data->row_count)
                         : 0;
    double entries = words + pairs + prefixes + leading;
    double matrix = entries * sizeof(MlcEntry);
    double tree = WEIGHT_BYTES * root_support * sqrt(entries / data->row_count);

    double numbering = pairs * TABLE_BYTES_PER_PAIR + entries * TABLE_BYTES_PER_ENTRY;
    /* The root copies the whole matrix, and each further thread a large node's part. */
    double solving = matrix * (1 + sqrt(threads) / 2) + tree * ((double)trees + 1);
    double packing = tree * ((double)trees + PACKING_COPIES);
    double working = fmin(BYTES_PER_THREAD * threads, THREAD_BYTES_PER_TEXT_BYTE * text_bytes);
    return (size_t)(matrix + working + fmax(numbering, fmax(solving, packing)) +
                    BYTES_PER_LABEL * data->label_count + BYTES_PER_ROW * data->row_count);
}
