/* The non-persistent stream of peer_zjms.c, as a C++ program would write it. An exception fails the trial. */
#include "bench/peer_cpp.h"

#include <zjms.hpp>

void cpp_produce(role_t *role, const char *destination, const char *body, size_t size, bool has_properties)
{
    const zjms::Context jms;
    const zjms::Producer producer = jms.producer(destination);
    producer.set_delivery_mode(ZJMS_NON_PERSISTENT);
    for (int quantity = 1; role_next(role); quantity = quantity % 1000 + 1) {
        zjms::Message message = zjms::bytes_message({body, size});
        if (has_properties)
            message.set_properties({{"region", "EMEA"}, {"quantity", quantity}, {"price", 99.5}});
        producer.send(message);
    }
    jms.close();
}

void cpp_consume(role_t *role, const char *destination, const char *selector)
{
    const zjms::Context jms;
    const zjms::Consumer consumer = jms.consumer(destination, selector);
    role_ready(role);
    for (const zjms::Message &message : consumer) {
        const zjms::Bytes body = message.bytes();
        if (!role_take(role, body.data(), body.size()))
            break;
    }
    jms.close();
}
