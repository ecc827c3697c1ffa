#pragma once

#include "settings.hpp"

#include <asio_retry/policy_file.hpp>

#include <filesystem>
#include <fstream>
#include <random>

/// A new folder, with the path of a settings file in it.
struct scratch_file {
    std::filesystem::path folder =
        std::filesystem::temp_directory_path() / ("asio-retry-" + std::to_string(std::random_device{}()));
    std::filesystem::path path = folder / "retry.toml";

    scratch_file() { BOOST_REQUIRE(std::filesystem::create_directory(folder)); }
    scratch_file(const scratch_file&) = delete;
    scratch_file& operator=(const scratch_file&) = delete;
    ~scratch_file() {
        std::error_code ignored;
        std::filesystem::remove_all(folder, ignored);
    }

    static void write_to(const std::filesystem::path& where, std::string_view text) {
        BOOST_REQUIRE(std::ofstream(where, std::ios::binary) << text << std::flush);
    }
    void write(std::string_view text) const { write_to(path, text); }

    [[nodiscard]] retry::policy_file load(std::string_view text) const {
        write(text);
        return retry::policy_file{path};
    }

    void reload(const retry::policy_file& file, std::string_view text) const {
        write(text);
        file.reload();
    }
};

template <class Action>
retry::policy_file_error refusal_of(const Action& action) {
    return thrown_by<retry::policy_file_error>(action);
}
