# Writes the benchmark's input.
add_executable(gen_lineitem gen_lineitem.c)
set_target_properties(gen_lineitem PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
