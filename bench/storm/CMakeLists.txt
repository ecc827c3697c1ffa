add_executable(storm storm.cpp hedging.cpp library_limits.cpp outages.cpp overload.cpp pipelines.cpp workload.cpp)
target_link_libraries(storm PRIVATE asio_retry)

# The files that use Asio share its cost.
set_target_properties(storm PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(hedging.cpp library_limits.cpp outages.cpp pipelines.cpp PROPERTIES UNITY_GROUP asio)
