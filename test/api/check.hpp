#pragma once

#include <source_location>
#include <stdexcept>
#include <string>

namespace api {

inline void check(bool holds, std::source_location where = std::source_location::current()) {
    if (!holds) throw std::logic_error{std::string{where.file_name()} + ':' + std::to_string(where.line())};
}

// One in each file. They throw where something is wrong.
void use_adapters();
void use_client();
void use_companions();
void use_limits();
void use_operations();
void use_policies();
void use_replicas();

} // namespace api
