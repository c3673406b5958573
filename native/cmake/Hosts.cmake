# Chooses the release of llama-cpp-python to build for, and finds its llama.cpp. It sets:
#   host          that release
#   other_hosts   those that a wheel serves too
#   llama_source, llama_commit, llama_major

set(SPECULATIVE_HOSTS "" CACHE STRING
    "Releases of llama-cpp-python; by default the newest, and for a wheel all")
set(SPECULATIVE_LLAMA_CPP_SOURCE "" CACHE PATH
    "The llama.cpp tree of one of them; fetched with pip when empty")

set(package "${PROJECT_SOURCE_DIR}/../bindings/speculative_llama")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${package}/hosts.json")
file(READ "${package}/hosts.json" table)
string(JSON n_rows LENGTH "${table}")
math(EXPR last_row "${n_rows} - 1")
foreach(row RANGE ${last_row})
    foreach(field version llama_cpp_commit llama_cpp_version)
        string(JSON value GET "${table}" ${row} ${field})
        list(APPEND all_${field}s ${value})
    endforeach()
endforeach()

set(llama_source "${SPECULATIVE_LLAMA_CPP_SOURCE}")
if(llama_source)
    if(NOT EXISTS "${llama_source}/common/speculative.h")
        message(FATAL_ERROR "SPECULATIVE_LLAMA_CPP_SOURCE is ${llama_source}, which is not a "
                            "llama.cpp tree at one of the commits ${all_llama_cpp_commits}.")
    endif()
    file(STRINGS "${llama_source}/CMakeLists.txt" numbers
        REGEX "^set\\(LLAMA_VERSION_(MAJOR|MINOR|PATCH) ")
    string(REGEX MATCHALL "[0-9]+" numbers "${numbers}")
    list(JOIN numbers . asked)
    list(FIND all_llama_cpp_versions "${asked}" row)
else()
    set(other_hosts ${SPECULATIVE_HOSTS})
    if(NOT other_hosts)
        set(other_hosts ${all_versions})
    endif()
    list(POP_FRONT other_hosts asked)
    list(FIND all_versions "${asked}" row)
endif()
if(row EQUAL -1)
    message(FATAL_ERROR "${asked} is not supported. Give one of the hosts ${all_versions}, or a "
                        "llama.cpp tree at one of the commits ${all_llama_cpp_commits}.")
endif()
list(GET all_versions ${row} host)
list(GET all_llama_cpp_commits ${row} llama_commit)
list(GET all_llama_cpp_versions ${row} llama_major)
string(REGEX MATCH "^[0-9]+" llama_major "${llama_major}")

if(NOT llama_source)
    find_package(Python REQUIRED COMPONENTS Interpreter)
    execute_process(
        COMMAND "${Python_EXECUTABLE}" -P "${package}/upstream.py" ${host}
        OUTPUT_VARIABLE llama_source OUTPUT_STRIP_TRAILING_WHITESPACE
        COMMAND_ERROR_IS_FATAL ANY)
endif()
