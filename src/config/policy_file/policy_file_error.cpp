#include "../../support/escape.hpp"

#include <asio_retry/policy_file.hpp>

namespace ASIO_RETRY_NAMESPACE {
namespace {

std::string format_error(const std::filesystem::path& file, std::size_t line, const std::string& key,
                         const std::string& cause) {
    const std::u8string name = file.u8string(); // `string()` can throw on Windows
    std::string text{name.begin(), name.end()};
    if (line > 0) text += ':' + std::to_string(line);

    constexpr std::size_t max_key_length = 120;
    const std::string shown_key = key.size() > max_key_length ? key.substr(0, max_key_length) + "..." : key;
    return detail::escape_text(text + ": " + shown_key + (key.empty() ? "" : " ") + cause, 4096);
}

} // namespace

struct policy_file_error::payload {
    std::filesystem::path file;
    std::size_t line;
    std::string key;
    std::string cause;
};

policy_file_error::policy_file_error(std::filesystem::path file, std::size_t line, std::string key,
                                     std::string cause)
    : std::runtime_error{format_error(file, line, key, cause)},
      payload_{std::make_shared<payload>(payload{std::move(file), line, std::move(key), std::move(cause)})} {}

const std::filesystem::path& policy_file_error::file() const noexcept { return payload_->file; }
std::size_t policy_file_error::line() const noexcept { return payload_->line; }
const std::string& policy_file_error::key() const noexcept { return payload_->key; }
const std::string& policy_file_error::cause() const noexcept { return payload_->cause; }

} // namespace ASIO_RETRY_NAMESPACE
