#include "harness.hpp"

#include <manual/expected.hpp>

BOOST_FIXTURE_TEST_CASE(the_manuals_quote_is_asked_for_again_only_after_a_5xx, on_virtual_time) {
    const auto answered = [&](std::vector<int> statuses) {
        std::size_t turn = 0;
        return run(get_quote([&]() -> awaitable<quote> {
            if (turn == statuses.size()) co_return 1.5;
            co_return std::unexpected{api_error{statuses[turn++]}};
        }));
    };
    BOOST_TEST(answered({503, 500}).value() == 1.5);
    BOOST_TEST(answered({503, 404}).error().status == 404);
    BOOST_TEST(answered({500, 500, 500, 504}).error().status == 504);
}
