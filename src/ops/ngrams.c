/* TfIdfVectorizer, for tokens that are integers. */
#include "ops/family.h"
#include "ops/scalar.h"

#include <string.h>

typedef enum weighting { TF, IDF, TFIDF } weighting;
static const char *const weightings[] = {"TF", "IDF", "TFIDF", NULL};

/* Where the n-grams of this length end in the pool. */
static int64_t end_of_grams(const og_node *node, int64_t length) {
    const og_ints starts = og_attr_ints(node, "ngram_counts");
    return length < starts.count ? starts.data[length] : og_attr_ints(node, "pool_int64s").count;
}

static og_status check_pool(const og_node *node, og_error *err) {
    const og_ints starts = og_attr_ints(node, "ngram_counts");
    int64_t grams = 0;
    for (int64_t length = 1; length <= starts.count; length++) {
        const int64_t start = starts.data[length - 1], end = end_of_grams(node, length);
        if (start < 0 || end < start || (end - start) % length != 0)
            return og_fail(err, OG_INVALID_GRAPH,
                           "ngram_counts does not cut the pool into whole %" PRId64 "-grams",
                           length);
        grams += (end - start) / length;
    }
    const int64_t weights = og_attr_get(node, "weights").floats.count;
    if (og_attr_ints(node, "ngram_indexes").count != grams || (weights > 0 && weights != grams))
        return og_fail(err, OG_INVALID_GRAPH,
                       "ngram_indexes and any weights must match the pool's %" PRId64 " n-grams",
                       grams);
    return OG_OK;
}

static og_status infer_ngrams(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_rank(node, 0, "the input", 1, 2, err));
    OG_TRY(check_pool(node, err));
    const og_ints columns = og_attr_ints(node, "ngram_indexes");
    int64_t width = 0;
    for (int64_t i = 0; i < columns.count; i++) {
        if (columns.data[i] < 0 || columns.data[i] >= OG_MAX_ELEMENTS)
            return og_fail(err, OG_INVALID_GRAPH, "ngram_indexes holds %" PRId64, columns.data[i]);
        width = og_max(width, columns.data[i] + 1);
    }
    if (og_attr_int(node, "max_skip_count") < 0)
        return og_fail(err, OG_INVALID_GRAPH, "max_skip_count is negative");
    outputs[0] = *og_input_type(node, 0);
    outputs[0].dtype = OG_F32;
    if (og_has_rank(outputs))
        outputs[0].dims[outputs[0].rank - 1] = width;
    return OG_OK;
}

/* How often the n-gram stands in a row, with its tokens any one permitted distance apart. */
static int64_t occurrences(const og_kernel_args *args, int64_t row, og_ints gram) {
    const og_type *x = og_input_type(args->node, 0);
    const int64_t tokens = og_dim_at(x, -1), gaps = gram.count - 1;
    const int64_t skips = gaps > 0 ? og_attr_int(args->node, "max_skip_count") : 0;
    int64_t count = 0;
    for (int64_t step = 1; step - 1 <= skips && gaps * step < tokens && !og_is_cancelled(args);
         step++) {
        for (int64_t at = row * tokens;
             at < (row + 1) * tokens - gaps * step && !og_is_cancelled(args); at++) {
            int64_t k = 0;
            while (k <= gaps &&
                   og_load_int(args->inputs[0], x->dtype, at + k * step) == gram.data[k])
                k++;
            count += k > gaps;
        }
    }
    return count;
}

static double weighed(const og_node *node, int64_t gram, int64_t count) {
    const weighting mode = (weighting)og_attr_choice(node, "mode");
    const og_floats weights = og_attr_get(node, "weights").floats;
    const double weight = mode != TF && weights.count > 0 ? weights.data[gram] : 1;
    return weight * (double)(mode == IDF ? count > 0 : count);
}

static void count_row(const og_kernel_args *args, int64_t row, int64_t width) {
    const og_node *node = args->node;
    const og_ints pool = og_attr_ints(node, "pool_int64s"),
                  starts = og_attr_ints(node, "ngram_counts");
    const int64_t longest = og_min(og_attr_int(node, "max_gram_length"), starts.count);
    for (int64_t length = 1, gram = 0; length <= longest; length++) {
        const int64_t end = end_of_grams(node, length);
        for (int64_t at = starts.data[length - 1]; at < end; at += length, gram++) {
            if (length < og_attr_int(node, "min_gram_length") || og_is_cancelled(args))
                continue;
            const int64_t to = row * width + og_attr_ints(node, "ngram_indexes").data[gram];
            const int64_t count = occurrences(args, row, (og_ints){pool.data + at, length});
            og_store_double(args->outputs[0], OG_F32, to,
                            og_real_at(args->outputs[0], OG_F32, to) + weighed(node, gram, count));
        }
    }
}

static og_status run_ngrams(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_type *y = og_output_type(args->node, 0);
    const int64_t width = og_dim_at(y, -1);
    memset(args->outputs[0], 0, og_type_bytes(y));
    for (int64_t row = 0; row * width < og_type_count(y) && !og_is_cancelled(args); row++)
        count_row(args, row, width);
    return OG_OK;
}

/* Each token of the pool meets each of the input, and each row, once for each distance. */
static double ngram_steps(const og_node *node) {
    const og_type *x = og_input_type(node, 0);
    const int64_t tokens = og_max(og_dim_at(x, -1), 1), rows = og_product(x->dims, x->rank - 1);
    return (double)og_attr_ints(node, "pool_int64s").count * (double)(rows * tokens) *
           (double)(og_min(og_attr_int(node, "max_skip_count"), tokens) + 1);
}

static const og_op_def tf_idf_vectorizer = {
    OG_ROW("TfIdfVectorizer", 1, 1),
    .dtypes = {OG_DTYPE_BIT(OG_I32) | OG_DTYPES_I64},
    .attrs = {{"mode", OG_KIND_STRING, .required = true, .choices = weightings},
              {"min_gram_length", OG_KIND_INT, .required = true},
              {"max_gram_length", OG_KIND_INT, .required = true},
              {"max_skip_count", OG_KIND_INT, .required = true},
              {"ngram_counts", OG_KIND_INTS, .required = true},
              {"ngram_indexes", OG_KIND_INTS, .required = true},
              {"pool_int64s", OG_KIND_INTS},
              {"weights", OG_KIND_FLOATS}},
    .infer = infer_ngrams,
    .reference = run_ngrams,
    .steps = ngram_steps};

const og_op_entry og_ngram_ops[] = {{&tf_idf_vectorizer, 9}, {0}};
