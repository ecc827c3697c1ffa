#pragma once

// Stands in for the system's resolver, in a program on Linux. Include it in one file. It answers for names under
// `.test`, and passes the rest on.

#include "test_resolver_records.hpp"

#include <dlfcn.h>
#include <netdb.h>

#include <string>
#include <string_view>

// NOLINTNEXTLINE(misc-definitions-in-headers): it must replace the C library's
extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** found) {
    static const auto real = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
    if (name == nullptr || !std::string_view{name}.ends_with(".test")) return real(name, service, hints, found);
    *found = nullptr;
    addrinfo** end = found; // the C library frees each entry of a list by itself
    for (const std::string& address : test_resolver::instance().answer(name)) {
        if (real(address.c_str(), service, hints, end) == 0) end = &(*end)->ai_next;
    }
    return *found != nullptr ? 0 : EAI_NONAME;
}
