#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <cstdlib>
#include <memory>
#include <string>
#include <typeinfo>

#if __has_include(<cxxabi.h>)
#include <cxxabi.h>
#endif

namespace ASIO_RETRY_NAMESPACE::detail {

/// Returns the demangled name of `type`, or `type.name()` if the ABI has no demangler.
[[nodiscard]] inline std::string get_type_name(const std::type_info& type) {
#if __has_include(<cxxabi.h>)
    const auto release = [](char* text) { std::free(text); };
    const std::unique_ptr<char, decltype(release)> readable{
        abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), release};
    if (readable) return readable.get();
#endif
    return type.name();
}

} // namespace ASIO_RETRY_NAMESPACE::detail
