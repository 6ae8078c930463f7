/* Showing a file in Netron. */
#ifndef CLI_NETRON_H
#define CLI_NETRON_H

#include "opgraph/opgraph.h"

/* Has the `netron` command serve the file on loopback and open a browser, and waits for its end. */
bool show_in_netron(const char *path, og_error *err);

#endif
