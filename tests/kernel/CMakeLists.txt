# The kernel's property tests, sanitized, against the host's ggml in HOST_LIBRARIES.

cmake_minimum_required(VERSION 3.21)
project(kernel_properties LANGUAGES CXX)

set(SPECULATIVE_SANITIZE ON CACHE BOOL "")
add_subdirectory(../../native native EXCLUDE_FROM_ALL)
get_directory_property(compile_options DIRECTORY ../../native COMPILE_OPTIONS)
get_directory_property(link_options DIRECTORY ../../native LINK_OPTIONS)

add_executable(properties attention_properties.cpp other_properties.cpp product_properties.cpp
    properties.cpp)
target_compile_features(properties PRIVATE cxx_std_20)
get_directory_property(llama_major DIRECTORY ../../native DEFINITION llama_major)
target_compile_definitions(properties PRIVATE LLAMA_MAJOR=${llama_major})
target_compile_options(properties PRIVATE ${compile_options})
target_include_directories(properties PRIVATE ..)
target_link_options(properties PRIVATE ${link_options})
target_link_directories(properties PRIVATE "${HOST_LIBRARIES}")
target_link_libraries(properties PRIVATE speculative_kernel -lllama -lggml-cpu -lggml-base)
