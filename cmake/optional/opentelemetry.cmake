asio_retry_optional(opentelemetry PACKAGES "opentelemetry-cpp COMPONENTS api"
                    NEEDS "opentelemetry-cpp (conda-forge: libopentelemetry-cpp)" PUBLIC opentelemetry-cpp::api)
