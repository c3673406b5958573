# llama.cpp's own server, drafting through libspeculative. Neither library is built here:
#   LLAMA_SOURCE         the tree that libspeculative was built for
#   LLAMA_LIBRARIES      a folder with its libllama, libggml and libmtmd
#   SPECULATIVE_LIBRARY  libspeculative, whose header is in ../include
cmake_minimum_required(VERSION 3.21)
project(speculative_llama_server LANGUAGES C CXX)

# It finds the libraries beside itself, or where its launcher says.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(BUILD_SHARED_LIBS OFF CACHE BOOL "")
foreach(part COMMON TOOLS SERVER)
    set(LLAMA_BUILD_${part} ON CACHE BOOL "")
endforeach()
set(LLAMA_USE_PREBUILT_UI OFF CACHE BOOL "Download llama.cpp's web page")
add_subdirectory("${LLAMA_SOURCE}" llama.cpp EXCLUDE_FROM_ALL)

add_library(installed_llama INTERFACE)
target_include_directories(installed_llama SYSTEM INTERFACE
    "${LLAMA_SOURCE}/include" "${LLAMA_SOURCE}/ggml/include" "${LLAMA_SOURCE}/tools/mtmd")
foreach(name mtmd llama ggml ggml-base)
    find_library(${name}_file ${name} PATHS "${LLAMA_LIBRARIES}" NO_DEFAULT_PATH NO_CACHE REQUIRED)
    target_link_libraries(installed_llama INTERFACE "${${name}_file}")
endforeach()
if(NOT APPLE)
    target_link_options(installed_llama INTERFACE "LINKER:-rpath-link,${LLAMA_LIBRARIES}")
endif()
foreach(target llama-common server-context)
    foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
        get_target_property(libraries ${target} ${property})
        list(TRANSFORM libraries REPLACE "^(llama|mtmd)$" installed_llama)
        set_property(TARGET ${target} PROPERTY ${property} ${libraries})
    endforeach()
endforeach()

# Three of its files are compiled with a header that sends some of their calls to us.
function(redirect target source header)
    set_source_files_properties("${LLAMA_SOURCE}/${source}" TARGET_DIRECTORY ${target} PROPERTIES
        COMPILE_OPTIONS "-include;${PROJECT_SOURCE_DIR}/redirections/${header}")
endfunction()
redirect(llama-common common/common.cpp common_cpp.h)
redirect(server-context tools/server/server-context.cpp server_context_cpp.h)
redirect(llama-server-impl tools/server/server.cpp server_cpp.h)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(speculative-llama-server ${sources} "${LLAMA_SOURCE}/tools/server/main.cpp")
target_compile_features(speculative-llama-server PRIVATE cxx_std_17)
target_include_directories(speculative-llama-server SYSTEM PRIVATE
    "${LLAMA_SOURCE}/common" "${LLAMA_SOURCE}/tools/server" "${LLAMA_SOURCE}")
target_link_libraries(speculative-llama-server PRIVATE llama-server-impl "${SPECULATIVE_LIBRARY}")
