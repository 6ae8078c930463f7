/* Stands in for NVIDIA's driver and libraries, by what their documents say, so that the plugin's
 * CUDA layer can run without a GPU. It shows that the layer passes what it means to, and not that
 * NVIDIA's software accepts that. A call that breaks a documented rule aborts. */
#ifndef OG_TESTS_STAND_IN_H
#define OG_TESTS_STAND_IN_H

#include "base/number.h"
#include "engines/gpu/cuda/api.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#define DECLARE(result, name, ...) OG_API result name(__VA_ARGS__);

/* Device addresses have a high bit set, so the host crashes if it reads one. */
void *on_host(const void *device_address);

/* Runs the job now, or keeps a copy if the stream is being captured. */
void submit(CUstream on, void (*run)(const void *job), const void *job, size_t size);

/* Appends a line to the file $STAND_IN_LOG, if that is set. */
void note(const char *line);

#endif
