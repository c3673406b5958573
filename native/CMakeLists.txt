cmake_minimum_required(VERSION 3.21)

file(READ include/speculative.h header)
string(REGEX MATCH "ABI_MAJOR ([0-9]+)\n#define SPECULATIVE_ABI_MINOR ([0-9]+)" _ "${header}")
project(speculative VERSION ${CMAKE_MATCH_1}.${CMAKE_MATCH_2} LANGUAGES C CXX)

option(SPECULATIVE_WERROR "Treat warnings in our own code as errors" OFF)
option(SPECULATIVE_SANITIZE "Build with AddressSanitizer and UBSan; the host links them too" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# A build path would lead the loader to the import libraries instead of the host's llama.cpp.
set(CMAKE_SKIP_BUILD_RPATH ON)
if(NOT MSVC)
    # Most of common/ is never called.
    add_compile_options(-ffunction-sections -fdata-sections)
endif()
if(SPECULATIVE_SANITIZE)
    add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=address,undefined>"
        -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
    add_link_options("$<$<LINK_LANGUAGE:CXX>:-fsanitize=address,undefined>")
endif()

if(NOT MSVC)
    set(warnings -Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${SPECULATIVE_WERROR}>:-Werror>)
endif()

include(cmake/Hosts.cmake)
include(cmake/Upstream.cmake)
add_subdirectory(kernel)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
include(cmake/PriorTexts.cmake)
add_library(speculative SHARED ${sources} "${prior_texts}")
target_include_directories(speculative
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    PRIVATE src)
target_compile_definitions(speculative PRIVATE
    SPECULATIVE_LLAMA_COMMIT="${llama_commit}")
file(GLOB private_sources src/llama/private/*.cpp)
set_source_files_properties(${private_sources} PROPERTIES
    COMPILE_DEFINITIONS SPECULATIVE_LLAMA_MAJOR=${llama_major})
if(SPECULATIVE_TRACE_FILE) # for tools/fit_priors
    set_source_files_properties(src/plan/acceptance.cpp PROPERTIES
        COMPILE_DEFINITIONS SPECULATIVE_TRACE_FILE="${SPECULATIVE_TRACE_FILE}")
endif()
find_package(Threads REQUIRED)
target_link_libraries(speculative PRIVATE speculative_kernel llama_common llama_imports
    Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(speculative PRIVATE ${warnings})

set(exports "${PROJECT_SOURCE_DIR}/exports/speculative")
set_target_properties(speculative PROPERTIES C_VISIBILITY_PRESET hidden LINK_DEPENDS "${exports}.map")
if(WIN32)
    target_sources(speculative PRIVATE "${exports}.def")
    target_compile_definitions(speculative PRIVATE NOMINMAX)
    set_target_properties(speculative PROPERTIES PREFIX "")
elseif(APPLE)
    target_link_options(speculative PRIVATE
        "LINKER:-exported_symbols_list,${exports}.exp,-dead_strip")
else()
    # Lazy binding lets the handshake run, and refuse, under a llama.cpp that lacks symbols.
    target_link_options(speculative PRIVATE
        "LINKER:--version-script=${exports}.map,--gc-sections,-z,lazy")
    if(NOT SPECULATIVE_SANITIZE) # Clang leaves its sanitizers for the program to link
        target_link_options(speculative PRIVATE "LINKER:-z,defs")
    endif()
endif()

if(NOT WIN32)
    add_library(speculative-check SHARED check/check.cpp)
    target_include_directories(speculative-check
        PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        PRIVATE src)
    target_compile_definitions(speculative-check PRIVATE
        SPECULATIVE_ABI="${PROJECT_VERSION}"
        SPECULATIVE_LLAMA_COMMIT="${llama_commit}"
        SPECULATIVE_LLAMA_NAME="$<TARGET_SONAME_FILE_NAME:import_llama>"
        SPECULATIVE_GGML_NAME="$<TARGET_SONAME_FILE_NAME:import_ggml-base>")
    target_compile_options(speculative-check PRIVATE ${warnings})
    target_link_libraries(speculative-check PRIVATE ${CMAKE_DL_LIBS})
    set(checker speculative-check)
endif()

include(cmake/Install.cmake)
