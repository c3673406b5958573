# What `cmake --install` gives.

if(SKBUILD)
    set(folder speculative_llama/lib/${host})
    install(TARGETS speculative LIBRARY DESTINATION ${folder} RUNTIME DESTINATION ${folder}
        ARCHIVE COMPONENT unused EXCLUDE_FROM_ALL)
    install(FILES include/speculative.h DESTINATION speculative_llama/include)
    install(DIRECTORY llama_server/ DESTINATION speculative_llama/adapter)

    # A build cannot see which host its wheel will meet, so it is repeated for each.
    include(ExternalProject)
    foreach(name SKBUILD Python_EXECUTABLE SPECULATIVE_KERNEL SPECULATIVE_WERROR CMAKE_BUILD_TYPE
            CMAKE_MAKE_PROGRAM CMAKE_TOOLCHAIN_FILE CMAKE_C_COMPILER CMAKE_CXX_COMPILER
            CMAKE_CXX_FLAGS CMAKE_CXX_FLAGS_RELEASE CMAKE_OSX_ARCHITECTURES
            CMAKE_OSX_DEPLOYMENT_TARGET)
        if(NOT "${${name}}" STREQUAL "")
            list(APPEND settings "-D${name}:STRING=${${name}}")
        endif()
    endforeach()
    foreach(other IN LISTS other_hosts)
        ExternalProject_Add(for-${other}
            SOURCE_DIR "${PROJECT_SOURCE_DIR}" BINARY_DIR "${PROJECT_BINARY_DIR}/${other}"
            CMAKE_ARGS -DSPECULATIVE_HOSTS=${other} ${settings}
            BUILD_ALWAYS ON INSTALL_COMMAND "" DEPENDS speculative)
        install(SCRIPT "${PROJECT_BINARY_DIR}/${other}/cmake_install.cmake")
    endforeach()
    return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set_target_properties(speculative PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
    INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>")
install(TARGETS speculative ${checker} EXPORT speculative
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/speculative.h include/speculative_check.h TYPE INCLUDE)
install(DIRECTORY licenses TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/speculative)
install(EXPORT speculative NAMESPACE speculative:: FILE speculative-config.cmake
    DESTINATION ${package_folder})
write_basic_package_version_file(speculative-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/speculative-config-version.cmake DESTINATION ${package_folder})

# Relative to the file itself, so that it holds under `cmake --install --prefix`.
file(RELATIVE_PATH include_folder
    ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/speculative.pc.in speculative.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/speculative.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
