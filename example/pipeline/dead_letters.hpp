#pragma once

#include "item.hpp"

#include <asio_retry/report.hpp>

#include <boost/algorithm/hex.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>
#include <system_error>

namespace example {

/// JSON holds only UTF-8. In any other text, each byte beyond ASCII becomes U+FFFD.
[[nodiscard]] inline std::string as_utf8(const std::string& text) {
    if (is_utf8(text)) return text;
    std::string shown;
    for (const char c : text) shown += static_cast<unsigned char>(c) < 0x80 ? std::string{c} : "\xEF\xBF\xBD";
    return shown;
}

/// One line of JSON.
[[nodiscard]] inline std::string dead_letter(const item& failed, asio_retry::report ended) {
    namespace json = boost::json;
    if (!failed.defect.empty()) ended = {}; // it was never sent
    if (ended.reason == asio_retry::end_reason::cancelled) ended.reason = asio_retry::end_reason::stopped;
    json::array failures;
    for (const auto& failure : ended.failures) failures.emplace_back(as_utf8(failure.message()));
    const std::string shown = as_utf8(failed.text);
    json::object letter{{"line", failed.line},
                        {"item", shown},
                        {"key", failed.key},
                        {"reason", std::string{failed.defect.empty() ? to_string(ended.reason) : failed.defect}},
                        {"attempts", ended.attempts},
                        {"elapsed_ms", ended.elapsed / std::chrono::milliseconds{1}},
                        {"failures", failures}};
    if (shown != failed.text) letter["item_hex"] = boost::algorithm::hex_lower(failed.text);
    return json::serialize(letter);
}

/// Refuses files that would make a run read its own output, or write over its dead letters.
inline void check_distinct(int input, const std::string& dead_path) {
    const auto is_open_as = [](int descriptor, const struct stat& file) {
        struct stat opened{};
        return fstat(descriptor, &opened) == 0 && opened.st_dev == file.st_dev && opened.st_ino == file.st_ino;
    };
    struct stat file{};
    if (fstat(input, &file) == 0 && S_ISREG(file.st_mode) && is_open_as(STDOUT_FILENO, file)) {
        throw std::invalid_argument{"the input and the standard output are the same file"};
    }
    if (stat(dead_path.c_str(), &file) != 0 || (!S_ISREG(file.st_mode) && !S_ISFIFO(file.st_mode))) return;
    if (is_open_as(input, file)) throw std::invalid_argument{"the input and the dead letters are the same file"};
    for (const int output : {STDOUT_FILENO, STDERR_FILENO}) {
        if (S_ISREG(file.st_mode) && is_open_as(output, file) && (fcntl(output, F_GETFL) & O_APPEND) == 0) {
            throw std::invalid_argument{"the dead letters and the output are the same file; redirect with >>"};
        }
    }
}

/// Opens the file for appending. If an earlier run died in the middle of a record, the next gets a line of its own.
[[nodiscard]] inline std::ofstream open_dead_letters(const std::string& path) {
    std::ofstream file{path, std::ios::app};
    if (!file) throw std::system_error{errno, std::generic_category(), "cannot write " + path};
    char last = '\n';
    if (std::filesystem::is_regular_file(path)) std::ifstream{path}.seekg(-1, std::ios::end).get(last);
    if (last != '\n') {
        std::cerr << "warning: the last line of the dead letters is incomplete\n";
        file << '\n' << std::flush;
    }
    return file;
}

} // namespace example
