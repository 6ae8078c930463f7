#include "samples.h"

#include "element.h"
#include "progress.h"
#include "seed.h"
#include "text.h"
#include "verify_compare.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A file's elements, as samples that lie one after another. */
typedef struct stack {
    og_tensor *loaded; /* NULL if the input keeps its default */
    void *converted;
    shape shape;
    og_tensor first;
    int64_t count;
} stack;

static void unload(samples *all) {
    for (size_t i = 0; all->stacks != NULL && i < all->work->input_count; i++) {
        og_npy_free(all->stacks[i].loaded);
        free(all->stacks[i].converted);
        all->stacks[i] = (stack){0};
    }
    all->loaded = NULL;
}

/* NumPy and tokenizers choose the widths of numbers by themselves. Integers for a float input are
 * refused, since they are mostly pixels that have yet to be scaled. */
static bool convert(stack *file, og_dtype wanted, og_error *err) {
    const og_tensor *from = file->loaded;
    const bool is_index = wanted == OG_I64 || wanted == OG_I32 || wanted == OG_BOOL;
    if (!(is_float(from->dtype) ? wanted == OG_F32 : is_index))
        return true;
    const int64_t count = element_count(from);
    const size_t width = (size_t)og_dtype_bits(wanted) / 8;
    char *to = file->converted = malloc((size_t)count * width + 1);
    if (to == NULL)
        return fail(err, "out of memory");
    const double limit = wanted == OG_I64 ? 0x1p53 : 0x1p31;
    for (int64_t i = 0; i < count; i++, to += width) {
        const double number = element_value(from, i);
        if (is_index && (wanted == OG_BOOL ? number != 0 && number != 1 : fabs(number) >= limit))
            return fail(err, "element %" PRId64 " is %g, which cannot become %s", i, number,
                        og_dtype_name(wanted));
        if (is_index)
            memcpy(to, &(int64_t){(int64_t)number}, width);
        else
            memcpy(to, &(float){(float)number}, width);
    }
    file->first.dtype = wanted;
    file->first.data = file->converted;
    return true;
}

/* Infinities are left alone, since masks have them. */
static bool check_numbers(const og_tensor *tensor, og_error *err) {
    const float *numbers = tensor->data;
    const int64_t count = tensor->dtype == OG_F32 ? element_count(tensor) : 0;
    for (int64_t i = 0; i < count; i++)
        if (isnan(numbers[i]))
            return fail(err, "element %" PRId64 " is NaN", i);
    return true;
}

/* The length that --shape or else the model gives the first axis; -1 if it is open. */
static int64_t batch_of(const workload *work, const og_port *port) {
    const shape *given = options_shape(work->opts, port->name);
    return given != NULL && given->rank > 0 ? given->dims[0] : port->dims[0];
}

/* A file may have an axis more than the input, lack its batch axis, or hold several batches. */
static void unstack(stack *file, const og_port *port, int64_t batch) {
    shape *own = &file->shape;
    if (own->rank == port->rank + 1) {
        file->count = own->dims[0];
        memmove(own->dims, own->dims + 1, (size_t)--own->rank * sizeof(int64_t));
    } else if (own->rank == port->rank - 1) {
        memmove(own->dims + 1, own->dims, (size_t)own->rank++ * sizeof(int64_t));
        own->dims[0] = 1;
    } else if (own->rank == port->rank && batch > 0 && own->dims[0] % batch == 0) {
        file->count = own->dims[0] / batch;
        own->dims[0] = batch;
    }
    file->first.rank = own->rank;
}

static bool load_stack(const workload *work, const og_port *port, const char *name, stack *file,
                       og_error *err) {
    if (og_npy_load(work->context, name, port->dtype, &file->loaded, err) != OG_OK)
        return false;
    const og_tensor *whole = file->loaded;
    file->first = *whole;
    file->count = 1;
    file->shape.rank = whole->rank;
    for (int axis = 0; axis < whole->rank; axis++)
        file->shape.dims[axis] = whole->dims[axis];
    file->first.dims = file->shape.dims;
    og_error cause;
    if ((whole->dtype != port->dtype && !convert(file, port->dtype, &cause)) ||
        !check_numbers(&file->first, &cause))
        return fail(err, "%s: %s", name, cause.message);
    if (port->rank >= 0 && og_dtype_bits(whole->dtype) >= 8)
        unstack(file, port, port->rank > 0 ? batch_of(work, port) : 0);
    const shape *given = options_shape(work->opts, port->name);
    const phrase held = describe_type(whole->dtype, whole->rank, whole->dims);
    if (file->count == 0)
        return fail(err, "%s holds %s, which is no sample", name, held.text);
    if (given != NULL &&
        (given->rank != file->shape.rank ||
         memcmp(given->dims, file->shape.dims, given->rank * sizeof(int64_t)) != 0))
        return fail(err, "%s: --shape asks for %s, but the file holds %s", name,
                    describe_type(port->dtype, given->rank, given->dims).text, held.text);
    if (og_run_bind_input(work->run, port->name, &file->first, NULL) != OG_OK)
        return fail(err, "%s holds %s, but input '%s' is %s", name, held.text, port->name,
                    describe_port(port).text);
    return true;
}

static bool has_open_batch(const workload *work, const og_port *port) {
    if (port->rank < 2 || batch_of(work, port) >= 0)
        return false;
    const char *name = port->dim_names[0] != NULL ? port->dim_names[0] : "";
    return !strcasestr(name, "seq") && !strcasestr(name, "len") && !strcasestr(name, "time");
}

/* A whole data set in one batch would need memory for all its inner tensors at once. */
static void split_open_batch(samples *all) {
    int64_t batch = 0;
    for (size_t i = 0; i < all->work->input_count; i++) {
        const stack *file = &all->stacks[i];
        if (file->loaded == NULL || file->shape.rank == 0)
            continue;
        if (!has_open_batch(all->work, og_session_input(all->work->session, i)) ||
            file->count != 1 || og_dtype_bits(file->first.dtype) < 8 ||
            (batch != 0 && file->shape.dims[0] != batch))
            return;
        batch = file->shape.dims[0];
    }
    for (stack *file = all->stacks; file < all->stacks + all->work->input_count; file++)
        if (batch > 1 && file->shape.rank > 0) {
            file->count = batch;
            file->shape.dims[0] = 1;
        }
}

/* A file with one sample goes with each of the others'. */
static bool load_set(samples *all, const file_set *set, size_t *out_length, og_error *err) {
    const workload *work = all->work;
    unload(all);
    for (size_t i = 0; i < work->input_count; i++)
        if (set->paths[i] != NULL && !load_stack(work, og_session_input(work->session, i),
                                                 set->paths[i], &all->stacks[i], err))
            return false;
    split_open_batch(all);
    size_t longest = 0;
    for (size_t i = 0; i < work->input_count; i++) {
        const int64_t count = all->stacks[i].count, most = all->stacks[longest].count;
        if (count > 1 && most > 1 && count != most)
            return fail(err, "%s holds %" PRId64 " samples, but %s holds %" PRId64, set->paths[i],
                        count, set->paths[longest], most);
        longest = count > most ? i : longest;
    }
    *out_length = (size_t)all->stacks[longest].count;
    all->file = set->paths[longest];
    all->loaded = set;
    return true;
}

bool samples_open(samples *all, workload *work, og_error *err) {
    *all = (samples){work, .count = work->opts->inputs == NULL, .file = "the seeded inputs"};
    if (!has_plain_inputs(work, err) || !has_plain_outputs(work, err))
        return false;
    if (work->opts->inputs == NULL)
        return seed_inputs(work, err);
    if (work->input_count == 0)
        return fail(err, "--inputs: the model has no inputs");
    if (!find_file_sets(work, &all->memory, &all->first, err))
        return false;
    size_t set_count = 0, at = 0;
    for (const file_set *set = all->first; set != NULL; set = set->next)
        set_count++;
    all->set_lengths = heap_take(&all->memory, set_count, sizeof(size_t), err);
    all->stacks = heap_take(&all->memory, work->input_count, sizeof(stack), err);
    if (all->set_lengths == NULL || all->stacks == NULL)
        return false;
    for (const file_set *set = all->first; set != NULL; set = set->next, at++) {
        show_progress("reading samples", (double)at, (double)set_count);
        if (!load_set(all, set, &all->set_lengths[at], err))
            return false;
        all->count += all->set_lengths[at];
    }
    return true;
}

void samples_close(samples *all) {
    unload(all);
    heap_release(&all->memory);
}

bool runner_open(runner *out_runner, const workload *work, const og_graph *graph, og_error *err) {
    *out_runner = (runner){0};
    return open_session(work->opts, work->context, graph, &out_runner->session, err) &&
           og_run_create(out_runner->session, &out_runner->run, err) == OG_OK;
}

void runner_close(runner *done) {
    og_run_destroy(done->run);
    og_session_close(done->session);
}

/* Loads the set that has a sample, and makes `*index` its place there. */
static bool seek(samples *all, size_t *index, og_error *err) {
    const file_set *set = all->first;
    const size_t *length = all->set_lengths;
    for (; *index >= *length; set = set->next)
        *index -= *length++;
    size_t found = *length;
    return (set == all->loaded || load_set(all, set, &found, err)) &&
           (found == *length || fail(err, "%s changed while it was being read", all->file));
}

static bool has_input(const og_session *session, const char *name) {
    for (size_t i = 0; i < og_session_input_count(session); i++)
        if (strcmp(og_session_input(session, i)->name, name) == 0)
            return true;
    return false;
}

bool run_sample(samples *all, size_t index, runner on, og_error *err) {
    if (all->first != NULL && !seek(all, &index, err))
        return false;
    og_error cause;
    og_status status = OG_OK;
    for (size_t i = 0; status == OG_OK && i < all->work->input_count; i++) {
        const char *name = og_session_input(all->work->session, i)->name;
        const og_tensor *bound = all->work->inputs[i].bound;
        og_tensor slice;
        if (all->first != NULL && all->stacks[i].loaded != NULL) {
            slice = all->stacks[i].first;
            if (all->stacks[i].count > 1)
                slice.data = (char *)slice.data + index * tensor_bytes(&slice);
            bound = &slice;
        }
        if (has_input(on.session, name))
            status = og_run_bind_input(on.run, name, bound, &cause);
    }
    return (status == OG_OK && og_run_execute(on.run, &cause) == OG_OK) ||
           fail(err, "%s: %s", all->file, cause.message);
}
