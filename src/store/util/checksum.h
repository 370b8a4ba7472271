/* CRC-32C, which protects everything that the store writes. */
#ifndef STORE_UTIL_CHECKSUM_H
#define STORE_UTIL_CHECKSUM_H

#include <stdint.h>

#include "base/slice.h"

/* Continue `checksum`, which starts at 0, over more bytes. */
uint32_t checksum_bytes(uint32_t checksum, slice_t bytes);
/* The same without CPU instructions for CRC. */
uint32_t checksum_bytes_portably(uint32_t checksum, slice_t bytes);
/* Continue over numbers, each as eight little-endian bytes. */
uint32_t checksum_numbers(uint32_t checksum, const int64_t *numbers, size_t count);

#endif
