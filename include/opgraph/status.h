/* Status codes, errors, the version, and the conventions of the whole API:
 *
 * - A call that can fail returns an og_status and takes an og_error last, which may be NULL.
 *   A failed call changes nothing, unless its contract says otherwise.
 * - A struct that may grow starts with `struct_size`. Set it to the struct's sizeof, and leave the
 *   fields you don't need zero: zero always means the default.
 * - A pointer may be NULL only where a contract says so, or for a list of no items. Functions that
 *   destroy an object accept NULL. Names and paths are UTF-8. */
#ifndef OPGRAPH_STATUS_H
#define OPGRAPH_STATUS_H

#include <stdint.h>

#if defined(__GNUC__)
#define OG_API __attribute__((visibility("default")))
#define OG_NODISCARD __attribute__((warn_unused_result))
#else
#define OG_API
#define OG_NODISCARD
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define OG_VERSION "0.1.0"

typedef enum og_status {
    OG_OK = 0,
    OG_INVALID_ARGUMENT = 1, /* the caller's arguments or tensors are wrong */
    OG_INVALID_FILE = 2,     /* a file is damaged, or is not of the expected format */
    OG_INVALID_GRAPH = 3,    /* a graph breaks an op's schema, or its shapes don't fit */
    OG_UNSUPPORTED = 4,      /* valid, but beyond what opgraph can do */
    OG_IO_ERROR = 5,
    OG_NO_MEMORY = 6,
    OG_CANCELLED = 7,
    OG_WRONG_STATE = 8,  /* a descriptor is not finalized yet, or already is */
    OG_BACKEND_ERROR = 9 /* a descriptor could not be made or read; the message has the cause */
} og_status;

/* Filled in by a failed call; needs no initialising and no freeing. */
typedef struct og_error {
    og_status status;
    char message[2044]; /* names the place and the cause */
} og_error;

/* A number that stands for a name in every version: the 64-bit FNV-1a hash of its bytes. Kinds of
 * ops, attributes and engines are known by it where there is no room for text. */
OG_API int64_t og_name_id(const char *name);

/* The OG_VERSION that the library was built with. */
OG_API const char *og_version(void);

#ifdef __cplusplus
}
#endif

#endif
