// The trees of explorer/spawning.cpp, on four threads, with the context destroyed at a random point.

#include "spawn_tree.hpp"

#include <random>
#include <thread>

BOOST_AUTO_TEST_SUITE(spawning_on_threads)

BOOST_AUTO_TEST_CASE(a_context_reaches_only_nested_calls_whenever_it_is_destroyed) {
    using spawn_tree::spawn_kind;
    using spawn_tree::spawn_kinds;
    std::mt19937 random{28};
    int completed_count = 0;
    int interrupted_count = 0;
    for (int round = 0; round < 40; ++round) {
        std::vector<std::shared_ptr<spawn_tree::tree>> trees;
        {
            asio::io_context io;
            for (int index = 0; index < 25; ++index) {
                const auto draw_kind = [&] { return spawn_kind{spawn_kinds[random() % spawn_kinds.size()]}; };
                const spawn_tree::options chosen{
                    {draw_kind(), draw_kind()}, 1us * (random() % 100), random() % 2 == 0};
                asio::co_spawn(io, trees.emplace_back(std::make_shared<spawn_tree::tree>(io, chosen))->run(),
                               asio::detached);
            }
            const auto handler_limit =
                round % 4 == 0 ? std::numeric_limits<int>::max() : static_cast<int>(random() % 400);
            std::atomic<int> handler_count = 0;
            std::vector<std::jthread> threads(4);
            for (auto& thread : threads) {
                thread = std::jthread{[&] {
                    while (++handler_count < handler_limit && io.run_one() > 0) {}
                    io.stop();
                }};
            }
        }
        for (const auto& tree : trees) {
            BOOST_TEST(tree->get_violation() == "");
            BOOST_TEST(!tree->has_leak());
            ++(tree->result ? completed_count : interrupted_count);
            if (!tree->result || !tree->is_structured()) continue;
            BOOST_TEST(tree->payment_count == 1);
            BOOST_TEST(tree->result->reason == end_reason::committed);
        }
    }
    BOOST_TEST(completed_count >= 250);
    BOOST_TEST(interrupted_count >= 100);
}

BOOST_AUTO_TEST_SUITE_END()
