#include "check.hpp"

#include <iostream>

int main() try {
    api::use_adapters();
    api::use_client();
    api::use_companions();
    api::use_limits();
    api::use_operations();
    api::use_policies();
    api::use_replicas();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
