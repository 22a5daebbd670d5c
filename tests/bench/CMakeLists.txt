# These write the benchmark's input.
add_custom_target(generators)
foreach(shape lineitem series logs)
    add_executable(gen_${shape} gen_${shape}.c generator.c)
    target_link_libraries(gen_${shape} m)
    set_target_properties(gen_${shape} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    add_dependencies(generators gen_${shape})
endforeach()
