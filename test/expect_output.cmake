# Runs COMMAND, which must exit with 0 and print something that matches PATTERN. CTest's own PASS_REGULAR_EXPRESSION
# ignores the exit status, and with it a sanitizer's report.
execute_process(COMMAND ${COMMAND} RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
if(NOT status EQUAL 0 OR NOT output MATCHES "${PATTERN}")
    message(FATAL_ERROR "expected status 0 and '${PATTERN}', got ${status} and:\n${output}")
endif()
