/* The plugin builds without any vendor's headers, so it declares what it uses of them, in lists.
 * With OG_VENDOR_HEADERS, as the tests compile it, the real headers give the types and constants,
 * and each entry of the lists is checked against them. */
#ifndef OG_GPU_VENDOR_H
#define OG_GPU_VENDOR_H

#include <stddef.h>
#include <stdint.h>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and declarators
#define OG_VENDOR_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
#define OG_VENDOR_NAME(result, name, ...) #name,

#ifdef OG_VENDOR_HEADERS
#define OG_SPELLED(name) #name
#define OG_VENDOR_TYPE(name, ...)                                                                  \
    _Static_assert(sizeof(name) == sizeof(__VA_ARGS__), #name " has another size");
#define OG_VENDOR_CONSTANT(name, value) _Static_assert((name) == (value), #name " differs");
#define OG_VENDOR_FUNCTION(result, name, ...)                                                      \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)),            \
                   #name " has another prototype");                                                \
    _Static_assert(sizeof #name == sizeof OG_SPELLED(name), #name " has a newer version");
#else
#define OG_VENDOR_TYPE(name, ...) typedef __VA_ARGS__ name;
#define OG_VENDOR_CONSTANT(name, value) enum { name = (value) };
#define OG_VENDOR_FUNCTION(...)
#endif
// NOLINTEND(bugprone-macro-parentheses)

#endif
