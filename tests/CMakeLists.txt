pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Helpers that unit tests share.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(tfs_test_support STATIC ${support_sources})
target_include_directories(tfs_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tfs_test_support PUBLIC tfs_base PkgConfig::CMOCKA)

# unit/LAYER/NAME.c becomes the program and test LAYER_NAME, linked against that layer, and against
# the helpers in unit/LAYER/support/.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*/*.c)
foreach(source ${unit_tests})
    cmake_path(GET source STEM name)
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(GET directory FILENAME layer)
    if(NOT TARGET ${layer}_support)
        file(GLOB helpers CONFIGURE_DEPENDS ${directory}/support/*.c)
        if(helpers)
            add_library(${layer}_support STATIC ${helpers})
            target_link_libraries(${layer}_support PUBLIC tfs_${layer} tfs_test_support)
        else()
            add_library(${layer}_support INTERFACE)
            target_link_libraries(${layer}_support INTERFACE tfs_${layer} tfs_test_support)
        endif()
    endif()
    add_executable(${layer}_${name} ${source})
    set_target_properties(${layer}_${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(${layer}_${name} PRIVATE ${layer}_support)
    add_test(NAME ${layer}_${name} COMMAND ${layer}_${name})
    set_tests_properties(${layer}_${name} PROPERTIES TIMEOUT 300)
endforeach()

# It comes between the requests of a commit; see sim/env/wrap.h.
target_link_options(cluster_intrusions PRIVATE LINKER:--wrap=tfs_write_ask)
# It loses the requests of a read.
target_link_options(cluster_reads PRIVATE LINKER:--wrap=tfs_router_ask_server)
# It checks what libraft is told.
target_link_options(raftlog_voters PRIVATE LINKER:--wrap=raft_step)
# It drives libfuse itself.
target_link_libraries(fs_replies PRIVATE PkgConfig::FUSE)

add_subdirectory(bench)
add_subdirectory(fuzz)

# Its fibers are written for x86-64, and ThreadSanitizer has nothing to see in one thread.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT TFS_SANITIZE MATCHES thread)
    add_subdirectory(sim)
endif()
