# Finds llama.cpp's sources and defines what we take from them:
#   llama_headers   its headers
#   llama_imports   stand-ins for its shared libraries, for the linker only
#   llama_common    the part of common/ that speculates, compiled into our library

set(SPECULATIVE_LLAMA_COMMIT f5e6915c2)
set(SPECULATIVE_LLAMA_SOVERSION 1)
set(SPECULATIVE_LLAMA_CPP_SOURCE "" CACHE PATH
    "A llama.cpp tree at commit ${SPECULATIVE_LLAMA_COMMIT}; fetched with pip when empty")

set(llama_source "${SPECULATIVE_LLAMA_CPP_SOURCE}")
if(NOT llama_source)
    find_package(Python REQUIRED COMPONENTS Interpreter)
    execute_process(
        COMMAND "${Python_EXECUTABLE}" -P
                "${PROJECT_SOURCE_DIR}/../bindings/speculative_llama/upstream.py"
        OUTPUT_VARIABLE llama_source OUTPUT_STRIP_TRAILING_WHITESPACE
        COMMAND_ERROR_IS_FATAL ANY)
endif()
if(NOT EXISTS "${llama_source}/common/speculative.h")
    message(FATAL_ERROR "${llama_source} is not a llama.cpp tree. Point "
                        "SPECULATIVE_LLAMA_CPP_SOURCE at commit ${SPECULATIVE_LLAMA_COMMIT}.")
endif()

add_library(llama_headers INTERFACE)
target_include_directories(llama_headers SYSTEM INTERFACE
    "${llama_source}" "${llama_source}/include" "${llama_source}/ggml/include")

# The process must hold one llama.cpp, the host's, and building another would take minutes. An
# empty library with the same name and symbols lets the linker record that dependency.
add_library(llama_imports INTERFACE)
function(add_import_library name)
    set(symbols "")
    foreach(header IN LISTS ARGN)
        file(READ "${llama_source}/${header}" text)
        string(REGEX MATCHALL "\n[^\n#/]*(LLAMA|GGML)_API[^;(]+\\(" declarations "${text}")
        list(TRANSFORM declarations REPLACE ".*[^a-zA-Z0-9_]([a-zA-Z0-9_]+) *\\($" "\\1")
        list(APPEND symbols ${declarations})
    endforeach()
    list(FILTER symbols INCLUDE REGEX "^(llama|ggml|gguf)_")
    list(REMOVE_DUPLICATES symbols)
    list(TRANSFORM symbols REPLACE "(.+)" "void \\1(void) {}")
    list(JOIN symbols "\n" source)
    file(CONFIGURE OUTPUT "imports/${name}.c" CONTENT "${source}\n")
    add_library(import_${name} SHARED "${CMAKE_CURRENT_BINARY_DIR}/imports/${name}.c")
    set_target_properties(import_${name} PROPERTIES
        OUTPUT_NAME ${name}
        SOVERSION ${SPECULATIVE_LLAMA_SOVERSION}
        LIBRARY_OUTPUT_DIRECTORY imports
        RUNTIME_OUTPUT_DIRECTORY imports
        WINDOWS_EXPORT_ALL_SYMBOLS ON)
    target_link_libraries(llama_imports INTERFACE import_${name})
endfunction()
add_import_library(llama include/llama.h)
add_import_library(ggml-base ggml/include/ggml.h ggml/include/gguf.h ggml/include/ggml-backend.h)

set(common_sources speculative sampling common log json ngram-cache ngram-map ngram-mod
    reasoning-budget unicode trie)
list(TRANSFORM common_sources REPLACE "(.+)" "${llama_source}/common/\\1.cpp")
add_library(llama_common STATIC ${common_sources})
target_include_directories(llama_common SYSTEM PRIVATE "${llama_source}/vendor")
set_target_properties(llama_common PROPERTIES CXX_STANDARD 17)
target_link_libraries(llama_common PUBLIC llama_headers)
