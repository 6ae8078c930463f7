#ifndef OG_TESTS_SURVIVE_H
#define OG_TESTS_SURVIVE_H

#include "check.h"

/* Repeats a call that ran out of memory: the failure must have left everything usable. */
#define SURVIVE(call)                                                                              \
    do {                                                                                           \
        last_error = (og_error){OG_OK};                                                            \
        const og_status status = (call);                                                           \
        if (status != OG_OK) {                                                                     \
            if (status != OG_NO_MEMORY || last_error.status != status)                             \
                fail_now("%s gave %d: %s", #call, status, last_error.message);                     \
            assert_non_null(strstr(last_error.message, "memory"));                                 \
            assert_ok(call);                                                                       \
        }                                                                                          \
    } while (0)

#endif
