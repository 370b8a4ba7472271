/* OWN(handle) has the handle destroyed when the test ends, and gives it back. Close it early if need be. */
#ifndef SUPPORT_OWNED_H
#define SUPPORT_OWNED_H

#include <zjms.h>

#include "support/test.h"

#define DEFINE_OWN(kind)                                               \
    static inline void drop_##kind(void *object)                       \
    {                                                                  \
        zjms_##kind##_t *handle = object;                              \
        zjms_##kind##_destroy(&handle);                                \
    }                                                                  \
    static inline zjms_##kind##_t *own_##kind(zjms_##kind##_t *handle) \
    {                                                                  \
        test_defer(drop_##kind, handle);                               \
        return handle;                                                 \
    }

DEFINE_OWN(browser)
DEFINE_OWN(connection)
DEFINE_OWN(consumer)
DEFINE_OWN(context)
DEFINE_OWN(destination)
DEFINE_OWN(factory)
DEFINE_OWN(message)
DEFINE_OWN(producer)
DEFINE_OWN(requestor)
DEFINE_OWN(send_options)
DEFINE_OWN(session)
DEFINE_OWN(xid)

// clang-format off
#define OWN(handle)                                 \
    _Generic((handle),                              \
        zjms_browser_t *: own_browser,              \
        zjms_connection_t *: own_connection,        \
        zjms_consumer_t *: own_consumer,            \
        zjms_context_t *: own_context,              \
        zjms_destination_t *: own_destination,      \
        zjms_factory_t *: own_factory,              \
        zjms_message_t *: own_message,              \
        zjms_producer_t *: own_producer,            \
        zjms_requestor_t *: own_requestor,          \
        zjms_send_options_t *: own_send_options,    \
        zjms_session_t *: own_session,              \
        zjms_xid_t *: own_xid)(handle)
// clang-format on

#endif
