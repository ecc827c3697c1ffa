# The compiled library, once for each flavour of Asio.

# asio_retry_library(TARGET NAME TYPE SOURCE...): a library that users know as asio_retry::NAME. TYPE may be empty.
function(asio_retry_library target name type)
    add_library(${target} ${type} ${ARGN})
    set_target_properties(${target} PROPERTIES
        EXPORT_NAME ${name}
        VERSION ${PROJECT_VERSION}
        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR} # the source interface is stable, the binary one is not
        POSITION_INDEPENDENT_CODE ON
        CXX_VISIBILITY_PRESET default
        WINDOWS_EXPORT_ALL_SYMBOLS ON)
    target_compile_features(${target} PRIVATE cxx_std_23 INTERFACE cxx_std_20)
    add_library(asio_retry::${name} ALIAS ${target})
    if(ASIO_RETRY_DEVELOPER)
        add_dependencies(installed_libraries ${target})
    endif()
    if(WIN32)
        target_compile_definitions(${target} PRIVATE NOMINMAX)
    endif()
    if(MINGW)
        target_compile_options(${target} PRIVATE -Wa,-mbig-obj) # Asio needs more sections than a plain object file holds
        target_link_options(${target} PRIVATE LINKER:--export-all-symbols)
    elseif(MSVC)
        target_compile_options(${target} PRIVATE /bigobj /utf-8)
    endif()
    if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
        target_compile_options(${target} PRIVATE -fno-semantic-interposition) # or nothing would be inlined
        target_compile_options(${target} PRIVATE -Wno-mismatched-new-delete -Wno-subobject-linkage) # see detail/platform/build.hpp
    endif()
    # Parsing and instantiating Asio is most of what a file costs, so files are compiled together.
    if(ASIO_RETRY_DEVELOPER AND CMAKE_BUILD_TYPE STREQUAL Debug)
        set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 32)
    elseif(NOT CMAKE_UNITY_BUILD)
        set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    endif()
endfunction()

function(asio_retry_flavour target name type asio)
    asio_retry_library(${target} ${name} "${type}" ${ARGN})
    target_include_directories(${target} PUBLIC
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_link_libraries(${target} PUBLIC ${asio} Threads::Threads ${socket_libraries})
endfunction()

set(socket_libraries "")
if(WIN32)
    set(socket_libraries ws2_32 mswsock)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(policy_file|prometheus|opentelemetry|url)/") # see optional.cmake

# A group is a folder, so that a program links only the parts that it uses. What every call runs is one group, so
# that it is inlined as a whole.
foreach(source IN LISTS sources)
    get_filename_component(folder ${source} DIRECTORY)
    string(MAKE_C_IDENTIFIER ${folder} group)
    if(folder MATCHES "^src/(core|runtime)$")
        set(group call)
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()

set(flavours "")
if(with_boost)
    if(TARGET Boost::asio AND NOT TARGET Boost::beast)
        message(STATUS "asio-retry's HTTP and WebSocket adapters are left out: add beast to BOOST_INCLUDE_LIBRARIES")
        list(FILTER sources EXCLUDE REGEX "^src/http/")
    endif()
    asio_retry_flavour(asio_retry asio_retry "" asio_retry::boost ${sources})
    asio_retry_install(asio_retry asio_retry TEMPLATE boost)
    asio_retry_install_pkg_config(asio_retry "" ${asio_retry_boost_include_dirs})
    list(APPEND flavours asio_retry)
endif()

if(with_standalone)
    # A DLL would have its own copy of Asio's categories, and no code from it would equal the program's.
    set(type "")
    if(WIN32)
        set(type STATIC)
    endif()
    list(FILTER sources EXCLUDE REGEX "^src/http/")
    asio_retry_flavour(asio_retry_standalone standalone "${type}" asio_retry::asio ${sources})
    target_compile_definitions(asio_retry_standalone PUBLIC ASIO_RETRY_STANDALONE)
    asio_retry_install(asio_retry_standalone standalone TEMPLATE standalone)
    asio_retry_install_pkg_config(asio_retry_standalone " -DASIO_RETRY_STANDALONE" ${ASIO_INCLUDE_DIR})
    list(APPEND flavours asio_retry_standalone)
endif()
