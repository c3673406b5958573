# Builds the examples against the bundle that they lie in, or else against an installed
# libspeculative and the llama.cpp that it was built for:
#   cmake -S native/examples -B build/examples -DCMAKE_PREFIX_PATH="<speculative>;<llama.cpp>"
cmake_minimum_required(VERSION 3.21)
project(speculative_examples LANGUAGES C)

list(APPEND CMAKE_PREFIX_PATH "${PROJECT_SOURCE_DIR}/..")
find_package(speculative 1.5 REQUIRED)
# Not find_package(llama): a llama.cpp that came with a binding has no CMake package.
find_path(LLAMA_INCLUDE llama.h REQUIRED)
find_path(GGML_INCLUDE ggml.h REQUIRED)
find_library(LLAMA_LIBRARY llama REQUIRED)

foreach(example driver host_loop)
    add_executable(${example} ${example}.c)
    set_target_properties(${example} PROPERTIES C_STANDARD 99)
    target_include_directories(${example} SYSTEM PRIVATE ${LLAMA_INCLUDE} ${GGML_INCLUDE})
    # llama.cpp first, so that it finds its own parts before libspeculative asks for one.
    target_link_libraries(${example} PRIVATE ${LLAMA_LIBRARY} speculative::speculative)
endforeach()
