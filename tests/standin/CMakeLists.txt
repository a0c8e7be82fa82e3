find_package(nlohmann_json 3 REQUIRED)

file(GLOB parts CONFIGURE_DEPENDS *.cpp)
list(FILTER parts EXCLUDE REGEX "/(clock_shift|early_r535)\\.cpp$")
add_library(nvml_standin_parts OBJECT)
gpuwhy_add_sources(nvml_standin_parts ${parts})
target_compile_features(nvml_standin_parts PUBLIC cxx_std_20)
target_compile_options(nvml_standin_parts PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion)
target_link_libraries(nvml_standin_parts PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

set_target_properties(nvml_standin_parts PROPERTIES POSITION_INDEPENDENT_CODE ON)

function(add_standin target folder)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PRIVATE nvml_standin_parts ${CMAKE_DL_LIBS})
  # nodelete: a real driver's counters survive dlclose, and LeakSanitizer must still see our state at exit.
  # The real library needs no C++ runtime, and loading one would be a fifth of a benchmarked snapshot.
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" "LINKER:-z,nodelete" "LINKER:-z,defs")
  # The version is part of the suffix so that no unversioned libnvidia-ml.so appears: hosts often lack it.
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME nvidia-ml
    SUFFIX .so.1
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/${folder}"
    LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  )
endfunction()

add_standin(nvml_standin standin)
add_standin(nvml_standin_r535 standin-r535 early_r535.cpp)

add_library(clock_shift MODULE clock_shift.cpp)
set_target_properties(clock_shift PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/standin)
