#include "stage_fixture.hpp"

std::optional<int> stage_fixture::next() {
    if (taken == count) return std::nullopt;
    most_held = std::max(most_held, taken + 1 - static_cast<int>(sunk.size()));
    return taken++;
}

awaitable<std::optional<int>> stage_fixture::read() {
    if (before_read) co_await before_read(taken);
    co_return next();
}

awaitable<error_code> stage_fixture::make(std::vector<int> items, reply planned, retry::attempt& attempt) {
    attempts.push_back({std::move(items), time.elapsed(), takes_keys ? attempt.idempotency_key() : "", running});
    const std::unique_ptr<int, void (*)(int*)> counted{&++running, [](int* number) { --*number; }};
    if (planned.commits) attempt.commit();
    co_await async_sleep(planned.takes);
    attempt.retry_after(planned.hint);
    co_return planned.fails;
}

awaitable<std::vector<error_code>> stage_fixture::send(std::span<const int> items, retry::attempt& attempt) {
    std::vector<error_code> codes;
    for (const int item : items) codes.push_back(service(item).fails);
    auto sending = make({items.begin(), items.end()}, bulk_service(items), attempt);
    const error_code whole = co_await std::move(sending);
    if (whole) throw system_error{whole};
    co_return codes;
}

awaitable<void> stage_fixture::sink(int item, retry::outcome<error_code> ended) {
    if (std::exchange(in_sink_, true)) BOOST_ERROR("the sink was called for two items at once");
    const std::unique_ptr<bool, void (*)(bool*)> inside{&in_sink_, [](bool* flag) { *flag = false; }};
    sunk.push_back({item, ended.report(), time.elapsed()});
    if (before_sink) co_await before_sink(item);
}

awaitable<retry::for_each_report> stage_fixture::stage(retry::for_each_options options) {
    const auto op = [this](int item, retry::attempt& attempt) { return make({item}, service(item), attempt); };
    if (before_read || before_sink) {
        return retry::async_for_each([this] { return read(); }, op, std::bind_front(&stage_fixture::sink, this),
                                     policy, options);
    }
    const auto keep = [this](int item, const retry::outcome<error_code>& ended) {
        sunk.push_back({item, ended.report(), time.elapsed()});
    };
    return retry::async_for_each([this] { return next(); }, op, keep, policy, options);
}

awaitable<retry::for_each_report> stage_fixture::batches(retry::batch_options options) {
    return retry::async_for_each_batch([this] { return read(); }, std::bind_front(&stage_fixture::send, this),
                                       std::bind_front(&stage_fixture::sink, this), policy, options);
}

std::set<int> stage_fixture::failed() const {
    std::set<int> items;
    for (const sunk_item& one : sunk) {
        if (one.report.reason != end_reason::succeeded) items.insert(one.item);
    }
    return items;
}

int stage_fixture::attempts_of(int item) const {
    return static_cast<int>(std::ranges::count_if(
        attempts, [&](const attempt_made& one) { return std::ranges::count(one.items, item) > 0; }));
}

int stage_fixture::attempts_between(retry::duration from, retry::duration to) const {
    return static_cast<int>(
        std::ranges::count_if(attempts, [&](const attempt_made& one) { return one.at >= from && one.at < to; }));
}

bool stage_fixture::is_whole(bool ordered) const {
    std::vector<int> items;
    items.reserve(sunk.size());
    for (const sunk_item& one : sunk) items.push_back(one.item);
    if (!ordered) std::ranges::sort(items);
    return running == 0 && std::ranges::equal(items, std::views::iota(0, taken));
}
