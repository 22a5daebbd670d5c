# tfs_layer(FOLDER [ABOVE layer...] [LIBRARIES library...] [PROGRAM name])
#
# Builds every source file under FOLDER as the library tfs_FOLDER, or as a program. The source root
# is on no include path: a layer sees only links to itself and to the layers below it, so an
# include that goes against the arrows does not compile.
function(tfs_layer folder)
    cmake_parse_arguments(PARSE_ARGV 1 layer "" "PROGRAM" "ABOVE;LIBRARIES")
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c ${folder}/*.cpp ${folder}/*.h)
    if(layer_PROGRAM)
        set(target ${layer_PROGRAM})
        add_executable(${target} ${sources})
    else()
        set(target tfs_${folder})
        add_library(${target} STATIC ${sources})
    endif()
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)

    set(links ${PROJECT_BINARY_DIR}/include/${folder})
    file(MAKE_DIRECTORY ${links})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${links}/${folder} SYMBOLIC)
    target_include_directories(${target} PUBLIC ${links})

    list(TRANSFORM layer_ABOVE PREPEND tfs_)
    target_link_libraries(${target} PUBLIC ${layer_ABOVE} PRIVATE ${layer_LIBRARIES})
endfunction()
