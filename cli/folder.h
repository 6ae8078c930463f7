/* Folders of tensors. Each is <name>.npy, with the name's bytes outside A-Za-z0-9._- as %XX. */
#ifndef CLI_FOLDER_H
#define CLI_FOLDER_H

#include "workload.h"

#include <limits.h>

/* Longer than the system allows, so that a path which was cut short is refused, not used. */
typedef struct path_text {
    char text[PATH_MAX + 8];
} path_text;

path_text file_name(const char *tensor);

/* For when scandir has just failed on a folder of inputs. Always false. */
bool fail_to_list(const char *folder, og_error *err);

/* Binds the files in the --inputs folder. An input that has a default needs no file. */
bool load_inputs(workload *work, og_error *err);

/* Creates the folder if need be. */
bool save_tensor(og_context *context, const char *folder, const char *name, const og_tensor *tensor,
                 og_error *err);

/* Writes the last execution's outputs to the --outputs folder. */
bool save_outputs(const workload *work, og_error *err);

#endif
