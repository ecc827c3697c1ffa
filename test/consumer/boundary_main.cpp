#include <exception>
#include <iostream>

void check_boost();
void check_standalone();

int main() try {
    check_boost();
    std::cout << "Boost.Asio passed\n";
#ifdef BOTH_FLAVOURS
    check_standalone();
    std::cout << "standalone Asio passed\n";
#endif
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
