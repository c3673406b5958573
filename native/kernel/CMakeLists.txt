# The verification kernel, as objects for libspeculative and for the kernel's test program.

add_library(speculative_kernel OBJECT kernel.cpp)
target_include_directories(speculative_kernel PUBLIC .. PRIVATE ../include ../src)
target_link_libraries(speculative_kernel PUBLIC llama_headers ${CMAKE_DL_LIBS})
target_compile_options(speculative_kernel PRIVATE ${warnings})

include(CMakeDependentOption)
cmake_dependent_option(SPECULATIVE_KERNEL "Build the verification kernel" ON
    "CMAKE_SYSTEM_NAME STREQUAL Linux;CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64" OFF)
if(NOT SPECULATIVE_KERNEL)
    target_sources(speculative_kernel PRIVATE absent.cpp)
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS isa/*.cpp ggml/*.cpp)
target_sources(speculative_kernel PRIVATE ${sources})
target_include_directories(speculative_kernel SYSTEM PRIVATE
    "${llama_source}/ggml/src" "${llama_source}/ggml/src/ggml-cpu")
# ggml goes on calling our hook.
target_link_options(speculative_kernel INTERFACE "LINKER:-z,nodelete")

# Only these files may use the instructions, and only where they say so may they fuse them.
set(avx2 -ffp-contract=off -mavx2 -mfma -mf16c)
# GCC 12 takes the undefined operands inside its own AVX-512 intrinsics for ours.
set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni
    -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
set_source_files_properties(isa/avx2.cpp isa/avx_vnni.cpp PROPERTIES COMPILE_OPTIONS "${avx2}")
set_source_files_properties(isa/avx512.cpp PROPERTIES COMPILE_OPTIONS "${avx512}")
