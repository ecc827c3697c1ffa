#include "scratch_file.hpp"

#include ASIO_RETRY_DETAIL_ASIO(co_spawn.hpp)
#include ASIO_RETRY_DETAIL_ASIO(detached.hpp)

#include <iostream>

#include "page.hpp"

namespace {

constexpr std::string_view page_file =
#include "page_toml.inc"
    ;
constexpr std::string_view page_error =
#include "page_text.inc"
    ;

} // namespace

BOOST_FIXTURE_TEST_SUITE(policy_file_manual, scratch_file)

BOOST_AUTO_TEST_CASE(the_page_is_true) {
    on_virtual_time world;
    const auto before = std::filesystem::current_path();
    std::filesystem::current_path(folder);
    write(page_file);
    const retry::live_policy live = page::follow_settings(world.io);
    const retry::policy_file file{"retry.toml"};
    std::filesystem::current_path(before);
    BOOST_TEST(setting_of(live.get(), "breaker.open_for") == setting_of(page::tuned, "breaker.open_for"));

    std::string text{page_file};
    write(text + "max_attempts = 9");
    world.time.advance(2s);
    BOOST_TEST(setting_of(live.get(), "max_attempts") == "9");

    text.erase(text.find("250ms") + 3, 2);
    BOOST_TEST(refusal_of([&] { reload(file, text); }).what() + std::string{"\n"} == page_error);
}

BOOST_AUTO_TEST_SUITE_END()
