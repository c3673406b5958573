# Sets `prior_texts` to a C file that holds the package's texts as one string.

file(GLOB text_files CONFIGURE_DEPENDS
    "${PROJECT_SOURCE_DIR}/../bindings/speculative_llama/prior_texts/*.txt")
set(bytes "")
foreach(file IN LISTS text_files)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
    file(READ "${file}" digits HEX)
    string(REGEX REPLACE "(..)" "0x\\1," numbers "${digits}")
    string(APPEND bytes "${numbers}\n")
endforeach()
set(prior_texts "${PROJECT_BINARY_DIR}/prior_texts.c")
file(CONFIGURE OUTPUT "${prior_texts}"
    CONTENT "const unsigned char speculative_prior_texts[] = {${bytes} 0};\n" @ONLY)
