#pragma once

#include <asio_retry/detail/platform/build.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <locale>
#include <sstream>
#include <string>
#include <utility>

namespace ASIO_RETRY_NAMESPACE::detail {

/// A type-erased replica value. Immutable once it is in a set.
class replica_value {
public:
    replica_value() = default;
    replica_value(const replica_value&) = delete;
    replica_value& operator=(const replica_value&) = delete;
    virtual ~replica_value() = default;

    /// For both, `other` is of the same set.
    [[nodiscard]] virtual bool equals(const replica_value& other) const = 0;
    /// An order in which equal values tie. All do, if they can be neither hashed nor ordered.
    [[nodiscard]] virtual bool precedes(const replica_value& other) const = 0;

    std::uint64_t id = 0;   // from 1, and never used again in its set
    std::string name;       // as it prints, or else `#id`
    int address_family = 0; // nonzero if the replica is one address of a host name
};

template <class T>
class replica_value_of final : public replica_value {
public:
    explicit replica_value_of(T given) : value{std::move(given)} {
        if constexpr (is_hashable) hash_ = std::hash<T>{}(value);
        if constexpr (requires(std::ostream& out) { out << value; }) {
            std::ostringstream text;
            text.imbue(std::locale::classic());
            static_cast<std::ostream&>(text) << value;
            name = text.str();
        }
    }

    /// `any` must be of a `replica_set<T>`.
    [[nodiscard]] static const replica_value_of& from(const replica_value& any) noexcept {
        return static_cast<const replica_value_of&>(any);
    }

    [[nodiscard]] bool equals(const replica_value& other) const override { return value == from(other).value; }

    [[nodiscard]] bool precedes(const replica_value& other) const override {
        if constexpr (!is_hashable && requires { requires std::convertible_to<decltype(value < value), bool>; }) {
            return value < from(other).value;
        } else {
            return hash_ < from(other).hash_;
        }
    }

    const T value;

private:
    static constexpr bool is_hashable = requires(const T& one) { std::hash<T>{}(one); };

    std::size_t hash_ = 0;
};

} // namespace ASIO_RETRY_NAMESPACE::detail
