# What `cmake --install` installs, and the Debian package of the same files.
include(GNUInstallDirs)
find_program(SCDOC scdoc REQUIRED)

foreach(section 1 7)
    set(page tabletfs.${section})
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/${page}.scd)
    add_custom_command(OUTPUT ${page}.gz
        COMMAND ${SCDOC} < ${source} > ${page}
        COMMAND gzip -9nf ${page}
        DEPENDS ${source})
    list(APPEND pages ${page}.gz)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page}.gz
        DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()
add_custom_target(manuals DEPENDS ${pages})
add_dependencies(tabletfs manuals)

install(TARGETS tabletfs)
install(FILES tabletfs.bash RENAME tabletfs
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ../README.md ../CONTRIBUTING.md TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)
install(FILES ../LICENSE TYPE DOC RENAME copyright)
configure_file(install_service.cmake.in install_service.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install_service.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The tabletfs maintainers <maintainers@tabletfs.invalid>" CACHE STRING
    "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "replicated column store that is used as a directory")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Tables are directories in a FUSE mount. They are written as CSV, TSV or JSON
Lines, and read as those or as Parquet. A cluster replicates them with Raft.")
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_STRIP_FILES ON)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# fuse3 has fusermount3, and the mount.fuse that fstab runs. libraft's symbols admit older releases.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "fuse3 (>= 3.14), libraft0 (>= 0.22.1~)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS bash-completion)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA CONFIGURE_DEPENDS debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
