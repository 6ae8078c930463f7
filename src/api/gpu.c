#include "api/gpu.h"

#include "engines/gpu/companion.h"
#include "plan/device.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LEND(name) og_##name,
static const og_companion_host host = {OG_LENT_FUNCTIONS(LEND)};

bool og_is_gpu_engine(const char *name) {
    return name != NULL && (strcmp(name, "cuda") == 0 || strcmp(name, "opencl") == 0);
}

/* Of the shared library or the program that this code is in, with its last slash. */
static bool find_own_folder(char folder[PATH_MAX]) {
    Dl_info info;
    struct link_map *file = NULL;
    const bool is_shared =
        dladdr1(&host, &info, (void **)&file, RTLD_DL_LINKMAP) != 0 && file->l_name[0] != '\0';
    if (realpath(is_shared ? file->l_name : "/proc/self/exe", folder) == NULL)
        return false;
    folder[og_file_name(folder) - folder] = '\0';
    return true;
}

static og_status load_companion(void **out_library, og_error *err) {
    char folder[PATH_MAX], path[PATH_MAX + sizeof "../lib/" OG_COMPANION_FILE];
    if (!find_own_folder(folder))
        return og_fail(err, OG_IO_ERROR, "cannot tell where opgraph is installed: %m");
    snprintf(path, sizeof path, "%s" OG_COMPANION_FILE, folder);
    if (access(path, F_OK) != 0)
        snprintf(path, sizeof path, "%s../lib/" OG_COMPANION_FILE, folder);
    if (access(path, F_OK) != 0)
        return og_fail(err, OG_UNSUPPORTED, OG_COMPANION_FILE " is neither in %s nor in %s../lib",
                       folder, folder);
    *out_library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    return *out_library != NULL ? OG_OK
                                : og_fail(err, OG_INVALID_FILE, "cannot load: %s", dlerror());
}

og_status og_find_gpu_engine(const char *name, const og_engine **out_engine, og_error *err) {
    void *library = NULL;
    const og_status status = load_companion(&library, err);
    if (status != OG_OK)
        return og_error_wrap(err, status, "engine '%s'", name);
    const void *symbol = dlsym(library, "opgraph_companion");
    __typeof__(&opgraph_companion) entry;
    memcpy(&entry, &symbol, sizeof entry);
    *out_engine = symbol != NULL ? entry(og_companion_stamp(), &host, name) : NULL;
    dlclose(library);
    if (*out_engine == NULL)
        return og_fail(
            err, OG_UNSUPPORTED,
            "engine '%s': " OG_COMPANION_FILE " belongs to another build or copy of opgraph", name);
    return OG_OK;
}

static og_status find_to_tell(const char *name, const void *answer, const og_engine **out_engine,
                              og_error *err) {
    if (!og_is_gpu_engine(name))
        return og_fail(err, OG_INVALID_ARGUMENT, "the GPU engines are 'cuda' and 'opencl'");
    if (answer == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "the place for the answer is NULL");
    return og_find_gpu_engine(name, out_engine, err);
}

og_status og_gpu_find_device(const char *engine, int index, char out_name[OG_DEVICE_NAME_SIZE],
                             og_error *err) {
    const og_engine *found = NULL;
    OG_TRY(find_to_tell(engine, out_name, &found, err));
    return found->find_device(found, index, out_name, err);
}

og_status og_gpu_get_info(const char *engine, og_engine_info *out_info, og_error *err) {
    const og_engine *found = NULL;
    OG_TRY(find_to_tell(engine, out_info, &found, err));
    const og_engine_info info = {sizeof info, found->name, found->description, found->knob_count,
                                 found->knobs};
    og_write_struct(out_info, &info, sizeof info);
    return OG_OK;
}

static og_status refuse(const char *kind, const char *name, const char *reason, og_error *err) {
    return og_fail(err, OG_INVALID_ARGUMENT, "%s '%s' cannot be on a device: %s", kind, name,
                   reason);
}

static const char no_device[] = "the session's engine is not a GPU's";

og_status og_run_bind_device_input(og_run *run, const char *name, const og_tensor *tensor,
                                   og_error *err) {
    const og_session *session = run->session;
    const og_port *port = name != NULL ? og_find_port(&session->inputs, name) : NULL;
    if (port == NULL || tensor == NULL)
        return og_run_bind_input(run, name, tensor, err);
    const size_t index = (size_t)(port - session->inputs.items);
    const og_value *value = session->graph->inputs.items[index].value;
    if (session->program.device == NULL)
        return refuse("input", name, no_device, err);
    if (port->is_variable || value->is_by_value || value->role == OG_ROLE_CONSTANT ||
        og_is_container(port->dtype))
        return refuse("input", name, "it is a variable, a constant, a container or passed by value",
                      err);
    OG_TRY(og_run_bind_input(run, name, tensor, err));
    run->inputs[index].is_on_device = run->has_device_inputs = true;
    return OG_OK;
}

og_status og_run_bind_device_output(og_run *run, const char *name, const og_tensor *tensor,
                                    og_error *err) {
    const og_session *session = run->session;
    const og_port *port = name != NULL ? og_find_port(&session->outputs, name) : NULL;
    og_binding buffer;
    if (port == NULL || tensor == NULL || og_binding_read(tensor, &buffer, NULL) != OG_OK)
        return og_run_bind_output(run, name, tensor, err);
    if (session->program.device == NULL)
        return refuse("output", name, no_device, err);
    if (!og_binding_is_dense(&buffer))
        return refuse("output", name, "its buffer is not dense and row-major", err);
    OG_TRY(og_run_bind_output(run, name, tensor, err));
    run->buffers[port - session->outputs.items].is_on_device = true;
    return OG_OK;
}

/* Later stages may read any input on the host. */
static og_status download_inputs(og_run *run, og_error *err) {
    OG_TRY(og_runner_prepare(&run->runner, run->inputs, run->results, err));
    const og_plan *plan = run->runner.first.plan;
    for (size_t i = 0; i < run->session->inputs.count; i++) {
        og_binding *input = &run->inputs[i];
        og_run_input *state = &run->input_states[i];
        if (!state->is_bound || !input->is_on_device ||
            (plan->next.graph == NULL && !plan->is_used_on_host[OG_FIRST_PORT_BASE + i]))
            continue;
        const og_span span = og_span_of(&input->type, input->strides);
        OG_TRY(og_block_reserve(&state->copy, run->session->arena.allocator, span.bytes + 1, err));
        char *first = (char *)state->copy.data + span.before;
        OG_TRY(og_move_tensor(run->session->program.device, first, input, err));
        state->device_data = input->data;
        input->data = first;
    }
    return OG_OK;
}

og_status og_execute_with_device_inputs(og_run *run, og_error *err) {
    og_status status = download_inputs(run, err);
    if (status == OG_OK) /* the execution starts by forgetting it */
        status = og_check_cancel(&run->runner.cancel, err);
    if (status == OG_OK)
        status = og_runner_execute(&run->runner, run->inputs, run->results, err);
    for (size_t i = 0; i < run->session->inputs.count; i++) {
        if (run->input_states[i].device_data != NULL)
            run->inputs[i].data = run->input_states[i].device_data;
        run->input_states[i].device_data = NULL;
    }
    return status;
}
