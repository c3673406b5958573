# What `cmake --install` gives.

if(SKBUILD)
    install(TARGETS speculative
        LIBRARY DESTINATION speculative_llama/lib RUNTIME DESTINATION speculative_llama/lib)
    install(FILES include/speculative.h DESTINATION speculative_llama/include)
    install(DIRECTORY llama_server/ DESTINATION speculative_llama/adapter)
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
