cmake_minimum_required(VERSION 3.21)
project(fuzzer LANGUAGES CXX)

find_package(speculative REQUIRED)
find_path(LLAMA_INCLUDE llama.h REQUIRED)
find_path(GGML_INCLUDE ggml.h REQUIRED)
find_library(LLAMA_LIBRARY llama REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(fuzzer ${sources})
set_target_properties(fuzzer PROPERTIES CXX_STANDARD 17 UNITY_BUILD ON)
target_include_directories(fuzzer SYSTEM PRIVATE ${LLAMA_INCLUDE} ${GGML_INCLUDE})
target_compile_options(fuzzer PRIVATE -g1 -Wall -Wextra -Werror)
target_link_libraries(fuzzer PRIVATE speculative::speculative ${LLAMA_LIBRARY})
