#pragma once

// For one source file of a program. Asio frees a shared executor after an acquire fence, which ThreadSanitizer does
// not model.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming, misc-definitions-in-headers)
extern "C" const char* __tsan_default_suppressions() { return "race:asio::detail::ref_count_down\n"; }
