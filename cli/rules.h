/* Tracing rewrite rules. A list of names has commas between them, or is "all". */
#ifndef CLI_RULES_H
#define CLI_RULES_H

#include "opgraph/opgraph.h"

/* `names` may be NULL. */
bool check_traced_rules(const char *names, og_context *context, og_error *err);

/* For og_session_options, with the list as its state. */
void trace_rule(void *names, const char *rule, const char *message);

#endif
