# Adds sources to a target. With GPUWHY_UNITY they are compiled in batches, so a whole build takes a third of the time,
# and a small change longer. CMake's own batches would let private names meet, and their absolute paths defeat ccache.
function(gpuwhy_add_sources target)
  if(NOT GPUWHY_UNITY)
    target_sources(${target} PRIVATE ${ARGN})
    return()
  endif()
  set(script ${PROJECT_SOURCE_DIR}/tools/batches.py)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  execute_process(COMMAND ${Python3_EXECUTABLE} ${script} --base ${CMAKE_CURRENT_SOURCE_DIR}
      --into ${CMAKE_CURRENT_BINARY_DIR}/batches/${target} --largest ${GPUWHY_BATCH_SIZE} ${ARGN}
    OUTPUT_VARIABLE batches OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" batches "${batches}")
  target_sources(${target} PRIVATE ${batches})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  # A batch includes its files, so g++ takes them for headers.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

if(GPUWHY_UNITY)
  find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
endif()
