# sim_wrap(TARGET SCOPE FUNCTION...): see env/wrap.h.
function(sim_wrap target scope)
    list(TRANSFORM ARGN PREPEND "LINKER:--wrap=")
    target_link_options(${target} ${scope} ${ARGN})
endfunction()

file(GLOB env_sources CONFIGURE_DEPENDS env/*.c)
add_library(sim_env OBJECT ${env_sources})
target_include_directories(sim_env PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(sim_env PUBLIC tfs_cluster PkgConfig::LMDB)
sim_wrap(sim_env INTERFACE malloc calloc realloc reallocarray strdup strndup free mdb_env_open mdb_txn_begin)

file(GLOB cluster_sources CONFIGURE_DEPENDS cluster/*.c)
add_executable(sim ${cluster_sources})
target_link_libraries(sim PRIVATE sim_env)
sim_wrap(sim PRIVATE tfs_pile_add tfs_tablet_flush tfs_tablet_flush_busy tfs_tablet_compact
    tfs_tablet_install tfs_file_open tfs_file_sync tfs_blocks_sync tfs_ledger_recall tfs_replica_confirm tfs_replica_fence
    tfs_tablet_erase tfs_tablet_bear)
set_target_properties(sim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/sim)
if(TFS_SANITIZE)
    add_test(NAME sim_seeds COMMAND sim -n 4 -r 1)
else()
    add_test(NAME sim_seeds COMMAND sim -n 30 -r 2 -a)
    # Each stops at the first seed that a check fails. A crash is worded otherwise, and is no pass.
    foreach(safeguard log-sync retries read-fence)
        add_test(NAME sim_without_${safeguard} COMMAND sim -n 300 -w ${safeguard})
        set_tests_properties(sim_without_${safeguard} PROPERTIES
            TIMEOUT 300 PASS_REGULAR_EXPRESSION "seed [0-9]+ fails at")
    endforeach()
endif()
set_tests_properties(sim_seeds PROPERTIES TIMEOUT 300)

file(GLOB nth_sources CONFIGURE_DEPENDS nth/*.c)
add_executable(nth ${nth_sources} cluster/history.c cluster/scan.c cluster/shapes.c cluster/wraps.c)
target_link_libraries(nth PRIVATE sim_env)
sim_wrap(nth PRIVATE tfs_pile_add tfs_tablet_flush tfs_tablet_flush_busy tfs_tablet_compact
    tfs_tablet_install)
set_target_properties(nth PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/sim)
# It counts leaks by itself, and each of its forks would have to copy a sanitizer's shadow memory.
if(NOT TFS_SANITIZE)
    add_test(NAME sim_nth COMMAND nth -e 29)
    set_tests_properties(sim_nth PROPERTIES TIMEOUT 300)
endif()
