# These write the benchmark's input.
add_custom_target(generators)
foreach(shape lineitem series logs cells)
    add_executable(gen_${shape} gen_${shape}.c generator.c)
    target_link_libraries(gen_${shape} m)
    set_target_properties(gen_${shape} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_dependencies(generators gen_${shape})
endforeach()

pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
add_executable(small_operations small_operations.c)
target_link_libraries(small_operations PkgConfig::SQLITE Threads::Threads)
set_target_properties(small_operations PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Only scripts/bench builds these, so nothing else needs RocksDB.
add_executable(rocks_load EXCLUDE_FROM_ALL rocks_load.c rocks.c)
add_executable(ycsb EXCLUDE_FROM_ALL ycsb.c ycsb_files.c ycsb_rocks.c rocks.c)
foreach(driver rocks_load ycsb)
    target_link_libraries(${driver} rocksdb m)
    set_target_properties(${driver} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
