/* zjms for C++17. Each method calls the C function of the same class and name, whose manual page describes it. */
#ifndef ZJMS_HPP
#define ZJMS_HPP

#if __cplusplus < 201703L
#error "zjms.hpp needs C++17 or later: compile with -std=c++17"
#else

#include <zjms/context.hpp>
#include <zjms/directory.hpp>
#include <zjms/version.hpp>

#endif
#endif
