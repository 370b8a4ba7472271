/* zjms through zjms.hpp. C++17 cannot read role.h, so peer_zjms.c passes in what these need of the role. */
#ifndef BENCH_PEER_CPP_H
#define BENCH_PEER_CPP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct role role_t;

void cpp_produce(role_t *role, const char *destination, const char *body, size_t size, bool has_properties);
void cpp_consume(role_t *role, const char *destination, const char *selector);

#ifdef __cplusplus
void role_ready(role_t *self);
bool role_next(role_t *self);
bool role_take(role_t *self, const void *body, size_t size);
}
#endif

#endif
