/* The C tests' harness, for C++. */
#ifndef CPP_SUPPORT_HPP
#define CPP_SUPPORT_HPP

#include <future>

#include <check.h>
#include <zjms.hpp>

extern "C" {
#include "support/home.h"
}

using namespace std::chrono_literals;

inline constexpr std::chrono::milliseconds patience{WAIT_LIMIT_MS};

/* The code of the zjms::Error that `call` throws, or ZJMS_OK. */
template <class Call> zjms_err_t code_of(Call call)
{
    try {
        call();
        return ZJMS_OK;
    } catch (const zjms::Error &error) {
        return error.code();
    }
}

#define assert_throws(wanted, ...) test_expect(code_of([&] { __VA_ARGS__; }), wanted, #__VA_ARGS__, __FILE__, __LINE__)

inline zjms::Message next(const zjms::Consumer &consumer)
{
    return consumer.receive(patience).value();
}

template <class T> T await(std::future<T> future)
{
    ck_assert(future.wait_for(patience) == std::future_status::ready);
    return future.get();
}

#endif
