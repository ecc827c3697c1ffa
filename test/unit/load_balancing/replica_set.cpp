#include "fleet.hpp"

#include <asio_retry/host_service.hpp>

namespace {

/// Counts its comparisons.
template <bool Ordered>
struct counted_value {
    static inline int comparisons = 0;
    int number;

    bool operator==(const counted_value& other) const { return ++comparisons, number == other.number; }
    bool operator<(const counted_value& other) const
        requires Ordered
    {
        return ++comparisons, number / 2 < other.number / 2; // values that tie need not be equal
    }
};

struct recording_listener final : retry::detail::replica_listener {
    void replica_ejected(std::uint64_t id) noexcept override { ejected = id; }
    void replica_removed(std::uint64_t id) noexcept override { removed = id; }

    std::uint64_t ejected = 0;
    std::uint64_t removed = 0;
};

template <class Value>
void check_replace_is_about_linear() {
    std::vector<Value> values;
    values.reserve(2000);
    for (int i = 0; i < 2000; ++i) values.push_back({i * 7 % 1000});
    const retry::replica_set<Value> many{values};
    many.replace(values);
    BOOST_TEST(many.status().size() == 1000U);
    BOOST_TEST(many.status()[1].value.number == 7);
    BOOST_TEST(Value::comparisons < 100'000);
}

} // namespace

template <>
struct std::hash<counted_value<false>> {
    std::size_t operator()(counted_value<false> one) const { return static_cast<std::size_t>(one.number / 2); }
};

BOOST_FIXTURE_TEST_SUITE(replica_set, fleet)

BOOST_AUTO_TEST_CASE(replace_compares_few_values_that_can_be_hashed_or_ordered) {
    check_replace_is_about_linear<counted_value<false>>();
    check_replace_is_about_linear<counted_value<true>>();
}

BOOST_AUTO_TEST_CASE(addresses_that_are_equal_hash_alike) {
    const std::hash<retry::host_service> hash;
    BOOST_TEST(hash({"DB", "HTTP"}) == hash({"db", "http"}));
    BOOST_TEST(hash({"db", "80"}) != hash({"db", "81"}));
}

BOOST_AUTO_TEST_CASE(a_listener_is_notified_of_ejections_and_removals) {
    start(3, retry::replica_choice::in_order, 1);
    const auto listener = std::make_shared<recording_listener>();
    listen_to_replicas(*retry::detail::get_table(replicas), listener);
    acts[0] = {.throws = refused};
    route();
    replicas.replace(shards(2));
    BOOST_TEST(listener->ejected == 1U);
    BOOST_TEST(listener->removed == 3U);
}

BOOST_AUTO_TEST_SUITE_END()
