/* CRC-32C, as in RFC 3720. */
#ifndef OG_BASE_CRC_H
#define OG_BASE_CRC_H

#include <stddef.h>
#include <stdint.h>

/* The checksum of the bytes that gave `crc`, followed by more. That of no bytes is 0. */
uint32_t og_crc32c(uint32_t crc, const void *bytes, size_t size);

/* The same, without the processor's instruction. */
uint32_t og_crc32c_portable(uint32_t crc, const void *bytes, size_t size);

#endif
