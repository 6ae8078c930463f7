#include "engines/cpu/indexing.h"

og_status og_check_tuples(const og_tuples *tuples, const void *indices, const og_type *data,
                          og_error *err) {
    for (int i = 0; i < tuples->length; i++) {
        const int axis = tuples->first_axis + i;
        const int64_t length = data->dims[axis];
        for (int64_t tuple = 0; tuple < tuples->count; tuple++) {
            const int64_t index = og_index_of(tuples->dtype, indices, tuple * tuples->length + i);
            if (index < -length || index >= length)
                return og_fail(err, OG_INVALID_ARGUMENT,
                               "index %" PRId64 " is outside axis %d of length %" PRId64, index,
                               axis, length);
        }
    }
    return OG_OK;
}

enum { REPLACE, ADD }; /* among the choices of "reduction" */

og_transfer og_transfer_of(const og_node *node) {
    if (og_input(node, 2) == NULL)
        return OG_GATHER;
    return og_attr_choice(node, "reduction") == REPLACE ? OG_SCATTER : OG_SCATTER_SUM;
}

bool og_accepts_scatter(const og_node *node) {
    const int reduction = og_attr_choice(node, "reduction");
    return reduction == REPLACE || (reduction == ADD && og_input_type(node, 0)->dtype == OG_F32);
}
