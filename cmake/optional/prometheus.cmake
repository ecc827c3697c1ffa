asio_retry_optional(prometheus PACKAGES prometheus-cpp NEEDS "prometheus-cpp (Debian: prometheus-cpp-dev)"
                    PUBLIC prometheus-cpp::core)
