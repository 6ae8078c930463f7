/* The elementwise nodes of a group, or of an attention's adjustment, as a macro. */
#include "engines/gpu/lowering.h"

static int node_that_makes(const og_chain *chain, const og_value *value) {
    for (int i = 0; i < chain->node_count; i++)
        if (value->producer == chain->nodes[i])
            return i;
    return -1;
}

/* The first of those that have the value. */
static int input_that_has(const og_chain *chain, const og_value *value) {
    for (int i = 0; i < chain->input_count; i++)
        if (chain->inputs[i].value == value)
            return i;
    return -1;
}

static bool is_read(const og_chain *chain, int input) {
    const og_value *value = chain->inputs[input].value;
    for (int i = 0; i < chain->node_count; i++)
        for (int port = 0; port < chain->nodes[i]->input_count; port++)
            if (chain->nodes[i]->inputs[port].value == value)
                return input_that_has(chain, value) == input;
    return false;
}

static og_term term_for(const og_chain *chain, const og_value *value) {
    og_term term = {""};
    if (value == NULL)
        return term;
    if (value == chain->start)
        return (og_term){"start_"};
    if (node_that_makes(chain, value) >= 0)
        snprintf(term.text, sizeof term.text, "v%d", node_that_makes(chain, value));
    else
        snprintf(term.text, sizeof term.text, "x%d[l_]", (uint8_t)input_that_has(chain, value));
    return term;
}

void og_define_chain(og_writer *w, const char *name, const og_chain *chain,
                     const og_course *course) {
    for (int i = 0; i < chain->input_count; i++) {
        if (!is_read(chain, i))
            continue;
        char load[48];
        snprintf(load, sizeof load, "%s_%d", name, i);
        const og_array array = og_array_of(w, chain->inputs[i].operand, chain->rank);
        og_define_load(w, load, &array, course);
    }
    og_write(w, "#define %s(to, from, i, j, k) {", name);
    for (int i = 0; i < chain->input_count; i++)
        if (is_read(chain, i))
            og_write(w, " \\\n    %s x%d[%d]; %s_%d(x%d, 0, i, j, k);",
                     og_computed_name(chain->inputs[i].value->type->dtype), i, course->lanes, name,
                     i, i);
    og_write(w, " \\\n    EACH(l_, %d) {", course->lanes);
    if (chain->start != NULL)
        og_write(w, " const %s start_ = (from)[l_];", og_computed_name(chain->start->type->dtype));
    for (int i = 0; i < chain->node_count; i++) {
        const og_node *node = chain->nodes[i];
        og_term inputs[OG_MOST_TAIL_INPUTS] = {0};
        for (int port = 0; port < node->input_count; port++)
            inputs[port] = term_for(chain, node->inputs[port].value);
        og_write_formula(w, node, i, inputs);
    }
    og_write(w, " \\\n        (to)[l_] = %s; } }\n", term_for(chain, chain->result).text);
}

static og_chain tail_of(const og_group *group) {
    const og_node *first = group->nodes[0];
    const bool has_kernel = !og_is_elementwise(first);
    og_chain chain = {.start = has_kernel ? first->outputs[0] : NULL,
                      .result = group->outputs->value,
                      .rank = og_operand_type(group->outputs)->rank};
    for (int i = has_kernel; i < group->node_count; i++)
        chain.nodes[chain.node_count++] = group->nodes[i];
    for (int i = has_kernel ? first->input_count : 0; i < group->input_count; i++) {
        if (group->inputs[i].value == NULL)
            continue;
        chain.inputs[chain.input_count].value = group->inputs[i].value;
        chain.inputs[chain.input_count++].operand = i;
    }
    return chain;
}

void og_define_finish(og_writer *w, const og_course *course, const og_affine *affine) {
    const og_chain tail = tail_of(w->group);
    const og_array result = og_own_array(w, w->group->input_count);
    const bool has_addend = affine != NULL && affine->has_addend;
    og_define_fixed(w, "LANES", course->lanes);
    og_define_chain(w, "TAIL", &tail, course);
    og_define_store(w, "RESULT", &result, course);
    if (has_addend)
        og_define_load(w, "ADDEND", &affine->addend, course);
    if (affine != NULL && affine->is_scaled) {
        og_define_real(w, "ALPHA", affine->alpha);
        og_define_real(w, "BETA", affine->beta);
    } else {
        og_write(w, "#define ALPHA 1\n#define BETA 1\n");
    }
    og_write(w, "#define FINISH(values, i, j, k) { \\\n");
    if (has_addend)
        og_write(w, "    float addend_[LANES]; ADDEND(addend_, 0, i, j, k); \\\n");
    if (tail.start != NULL)
        og_write(w,
                 "    %s own_[LANES]; EACH(l_, LANES) own_[l_] = %s_cut(ALPHA * (values)[l_]%s);"
                 " \\\n",
                 og_computed_name(tail.start->type->dtype), og_stored_name(tail.start->type->dtype),
                 has_addend ? " + BETA * addend_[l_]" : "");
    og_write(
        w, "    %s result_[LANES]; TAIL(result_, own_, i, j, k); RESULT(result_, 0, i, j, k); }\n",
        og_computed_name(result.dtype));
}
