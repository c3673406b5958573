# Defines what we take from llama.cpp's sources:
#   llama_headers   its headers
#   llama_imports   stand-ins for its shared libraries, for the linker only
#   llama_common    the part of common/ that speculates, compiled into our library

add_library(llama_headers INTERFACE)
target_include_directories(llama_headers SYSTEM INTERFACE
    "${llama_source}" "${llama_source}/include" "${llama_source}/ggml/include")

if(WIN32)
    set(exported "__declspec(dllexport) ")
endif()

# The C functions that some files declare or define, on lines that start as `pattern` says.
function(list_functions result pattern)
    set(names "")
    foreach(file IN LISTS ARGN)
        file(READ "${llama_source}/${file}" text)
        string(REGEX MATCHALL "\n${pattern}[^;(]+\\(" declarations "${text}")
        list(TRANSFORM declarations REPLACE ".*[^a-zA-Z0-9_]([a-zA-Z0-9_]+) *\\($" "\\1")
        list(APPEND names ${declarations})
    endforeach()
    list(FILTER names INCLUDE REGEX "^(llama|ggml|gguf)_")
    list(REMOVE_DUPLICATES names)
    set(${result} ${names} PARENT_SCOPE)
endfunction()

# Writes a source file with an aborting body for each C++ function of a header whose declaration
# starts as `pattern` says. The compiler then mangles the names as this platform does.
function(write_bodies file header pattern)
    file(READ "${llama_source}/${header}" text)
    string(REGEX REPLACE "//[^\n]*" "" text "${text}")
    string(REGEX MATCHALL "\n${pattern}[^;{]*\\)" bodies "${text}")
    list(TRANSFORM bodies REPLACE " = [^,)]+" "")
    list(TRANSFORM bodies REPLACE "LLAMA_API " "${exported}LLAMA_API ")
    list(JOIN bodies " { std::abort(); }" source)
    file(CONFIGURE OUTPUT "${file}" CONTENT
        "#include <${header}>\n#include <cstdlib>\n${source} { std::abort(); }\n")
endfunction()

# The process must hold one llama.cpp, the host's, and building another would take minutes. An
# empty library with the same name and symbols lets the linker record that dependency.
set(imports "${CMAKE_CURRENT_BINARY_DIR}/imports")
add_library(llama_imports INTERFACE)
function(add_import_library name)
    list(TRANSFORM ARGN REPLACE "(.+)" "${exported}void \\1(void) {}")
    list(JOIN ARGN "\n" source)
    file(CONFIGURE OUTPUT "${imports}/${name}.c" CONTENT "${source}\n")
    add_library(import_${name} SHARED "${imports}/${name}.c")
    set_target_properties(import_${name} PROPERTIES
        OUTPUT_NAME ${name}
        SOVERSION ${llama_major}
        LIBRARY_OUTPUT_DIRECTORY imports
        ARCHIVE_OUTPUT_DIRECTORY imports
        RUNTIME_OUTPUT_DIRECTORY imports)
    if(WIN32 AND name MATCHES ggml)
        set_target_properties(import_${name} PROPERTIES PREFIX "")
    endif()
    target_link_libraries(llama_imports INTERFACE import_${name})
endfunction()

set(declared "[^\n#/]*(LLAMA|GGML)_API")
list_functions(of_llama "${declared}" include/llama.h)
add_import_library(llama ${of_llama})
write_bodies("${imports}/llama-ext.cpp" src/llama-ext.h "LLAMA_API ")
target_sources(import_llama PRIVATE "${imports}/llama-ext.cpp")
target_compile_definitions(import_llama PRIVATE LLAMA_SHARED LLAMA_BUILD)
target_link_libraries(import_llama PRIVATE llama_headers)

list_functions(of_base "${declared}" ggml/include/ggml.h ggml/include/gguf.h
    ggml/include/ggml-backend.h ggml/include/ggml-opt.h)
# These systems seek a symbol in one library alone, and ggml's list of backends has its own.
if(WIN32 OR APPLE)
    list_functions(of_registry "[a-z]" ggml/src/ggml-backend-reg.cpp)
    list(REMOVE_ITEM of_base ${of_registry})
    add_import_library(ggml ${of_registry})
endif()
add_import_library(ggml-base ${of_base})

set(common_sources speculative sampling common log json ngram-cache ngram-map ngram-mod
    reasoning-budget unicode trie)
list(TRANSFORM common_sources REPLACE "(.+)" "${llama_source}/common/\\1.cpp")
# Releases split common/ differently. The linker says so if something that we need has gone.
file(GLOB common_sources ${common_sources})
# Only functions that we never call refer to these, but Windows' linkers want them all the same.
write_bodies("${imports}/fit.cpp" common/fit.h "[a-z_]+ common_(fit_params|memory_breakdown_print)")
write_bodies("${imports}/build-info.cpp" common/build-info.h "(int|const char \\*) llama_")
add_library(llama_common STATIC ${common_sources} "${imports}/fit.cpp" "${imports}/build-info.cpp")
target_include_directories(llama_common SYSTEM PUBLIC "${llama_source}/vendor")
set_target_properties(llama_common PROPERTIES CXX_STANDARD 17)
target_link_libraries(llama_common PUBLIC llama_headers)
