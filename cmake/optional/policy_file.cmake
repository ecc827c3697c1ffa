asio_retry_optional(policy_file PACKAGES "tomlplusplus 3" NEEDS "toml++ 3 (Debian: libtomlplusplus-dev)"
                    HEADERS_OF tomlplusplus::tomlplusplus)
