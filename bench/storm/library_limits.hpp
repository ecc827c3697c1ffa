#pragma once

#include "workload.hpp"

namespace storm {

/// Makes each call with `async_retry`, on virtual time. Each client has a default `concurrency_limit` of its own,
/// and a call has one attempt and the workload's deadline, if that is enforced.
[[nodiscard]] tally run_with_library(const workload& offered);

} // namespace storm
