#pragma once

/// @file
/// Policies from a TOML file, with hot reload. It needs the CMake target `asio_retry::policy_file`.

#include <asio_retry/any_duration.hpp>
#include <asio_retry/detail/platform/asio.hpp>
#include <asio_retry/policy.hpp>
#include <asio_retry/shared_function.hpp>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace ASIO_RETRY_NAMESPACE {

namespace detail {
class bound_policy;
class loaded_file;
} // namespace detail

/// The exception for an invalid or unreadable policy file. `what()` is one line with the file, line, key and cause.
class policy_file_error : public std::runtime_error {
public:
    /// Constructs the exception.
    /// @param file The file's path.
    /// @param line The line number, from 1, or 0 for none.
    /// @param key The key, or an empty string for none.
    /// @param cause What is wrong.
    policy_file_error(std::filesystem::path file, std::size_t line, std::string key, std::string cause);

    /// Returns the path as it was given to policy_file.
    [[nodiscard]] const std::filesystem::path& file() const noexcept;
    /// Returns the line number, from 1, or 0 if the error is not on one line.
    [[nodiscard]] std::size_t line() const noexcept;
    /// Returns the key with its table, as in `inventory.deadline`, or an empty string if the error concerns no key.
    [[nodiscard]] const std::string& key() const noexcept;
    /// Returns what is wrong, without the file, line and key.
    [[nodiscard]] const std::string& cause() const noexcept;

private:
    struct payload;
    std::shared_ptr<const payload> payload_; // so that copying cannot throw
};

/// A policy that follows one table of a policy_file, from policy_file::bind. It may outlive the policy_file.
///
/// @par Thread safety
/// Copies are handles to one thread-safe state.
class live_policy {
public:
    /// Constructs a handle to the same state. A move also copies, so that no handle is ever empty.
    live_policy(const live_policy&) = default;
    /// Makes this a handle to the state of another.
    live_policy& operator=(const live_policy&) = default;
    ~live_policy() = default;

    /// Returns the current policy, without allocating. Invoke it for each call, since a running call keeps the
    /// settings with which it started.
    [[nodiscard]] policy get() const;

private:
    friend class policy_file;
    explicit live_policy(std::shared_ptr<const detail::bound_policy> bound) : bound_{std::move(bound)} {}

    std::shared_ptr<const detail::bound_policy> bound_;
};

/// A TOML file with a table of settings for each policy, which can be reloaded while the program runs.
///
/// A function that throws policy_file_error has changed nothing, so the last valid settings stay in effect. The
/// file is read with blocking I/O. [Settings](docs/settings.md) describes the format.
///
/// @par Thread safety
/// Copies are handles to one thread-safe state.
class policy_file {
public:
    /// Reads and validates the whole file.
    /// @param path A regular file in UTF-8, of at most 1 MiB. A relative path is resolved once, here.
    /// @throws policy_file_error if the file is unreadable or invalid.
    explicit policy_file(const std::filesystem::path& path);

    /// Constructs a handle to the same state. A move also copies, so that no handle is ever empty.
    policy_file(const policy_file&) = default;
    /// Makes this a handle to the state of another.
    policy_file& operator=(const policy_file&) = default;
    ~policy_file() = default;

    /// Returns a policy that follows a table of the file.
    ///
    /// The policy is `base` with the name `name`, overridden by the table `[default]` and then by `[name]`. If the
    /// file sets an option of a guard of `base`, that guard is modified in place, also for running calls.
    ///
    /// @param name The table's name, which is case-sensitive.
    /// @param base Supplies the defaults, and what a file cannot set, such as predicates, observers and monitors.
    /// @throws policy_file_error if the file has no such table, `name` is already bound, or the file would modify a
    ///     guard that another bound name shares.
    [[nodiscard]] live_policy bind(std::string_view name, const policy& base = {}) const;

    /// Reads the file again, and updates either all bound policies or none. Guards keep their state.
    /// @throws policy_file_error if the file is unreadable or invalid, or lacks the table of a bound name.
    void reload() const;

    /// Polls the file, and reloads it once two consecutive polls have read the same new content.
    ///
    /// It runs until it is cancelled or `on_error` throws.
    ///
    /// @param interval The time between polls.
    /// @param on_error Invoked once for each rejected version of the file, on the awaiting coroutine's executor.
    /// @throws std::invalid_argument at once, if `interval` is not positive or `on_error` is empty.
    /// @throws system_error with `operation_aborted` after a cancellation.
    /// @throws ... Whatever `on_error` throws.
    ///
    /// @par Object lifetimes
    /// The operation holds a handle to the file's state, so this object need not outlive it.
    [[nodiscard]] asio::awaitable<void>
    async_watch(any_duration interval, const shared_function<void(const policy_file_error&)>& on_error) const;

private:
    std::shared_ptr<detail::loaded_file> file_;
};

} // namespace ASIO_RETRY_NAMESPACE
