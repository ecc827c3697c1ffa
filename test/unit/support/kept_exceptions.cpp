#include "harness.hpp"

namespace {

struct with_own_text : std::exception {
    [[nodiscard]] const char* what() const noexcept override { return text.c_str(); }
    std::string text = std::string(100, 'x');
};

struct retryable_mark {
    virtual ~retryable_mark() = default;
    [[nodiscard]] virtual int weight() const = 0;
};

struct marked_error : std::runtime_error, retryable_mark {
    marked_error() : runtime_error{"marked"} {}
    [[nodiscard]] int weight() const override { return 1; }
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(kept_exceptions, on_virtual_time)

BOOST_AUTO_TEST_CASE(the_object_lives_as_long_as_any_copy_of_the_failure) {
    std::optional<retry::failure> original{std::make_exception_ptr(with_own_text{})};
    const retry::failure copy = *original;
    const auto* whole = original->as<with_own_text>();
    const auto* base = original->as<std::exception>();
    original.reset();
    BOOST_TEST(whole->text == with_own_text{}.text);
    BOOST_TEST(base->what() == whole->text);
    BOOST_TEST(copy.message() == whole->text);
    BOOST_TEST(copy.as<const with_own_text>() == whole);
}

BOOST_AUTO_TEST_CASE(a_handlers_object_is_kept_only_where_it_is_shared) {
    try {
        throw with_own_text{};
    } catch (const with_own_text& handled) {
        const retry::failure failed{std::current_exception()};
        BOOST_TEST((failed.as<with_own_text>() != &handled) == (ASIO_RETRY_DETAIL_COPIES_EXCEPTIONS == 1));
    }
}

BOOST_AUTO_TEST_CASE(a_policy_can_list_a_type_that_cannot_be_copied) {
    script op{{.first = [](auto&) { throw marked_error{}; }}, {}};
    BOOST_TEST(run(op, every_second().retry_on<retryable_mark>()).value() == 2);
}

BOOST_AUTO_TEST_SUITE_END()
