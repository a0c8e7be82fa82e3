find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_subdirectory(standin)

# unit/ mirrors src/. The tests of the whole program are in e2e/, and those against outside programs in interop/.
file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests fuzz/targets.cpp fuzz/python_memory.cpp)
gpuwhy_add_sources(unit_tests ${unit_sources})
target_include_directories(unit_tests PRIVATE unit)
target_compile_options(unit_tests PRIVATE -O0)  # they compile several times faster
target_link_libraries(unit_tests PRIVATE gpuwhy_app GTest::gtest_main rapidcheck)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
  PROPERTIES ENVIRONMENT GPUWHY_TESTS_DIR=${CMAKE_CURRENT_SOURCE_DIR})

# Compiled here so that it is linted and kept in step; only the fuzz preset can link it.
add_library(fuzz_entry OBJECT fuzz/main.cpp)
target_link_libraries(fuzz_entry PUBLIC gpuwhy_app)
if(GPUWHY_FUZZ)
  add_executable(fuzz fuzz/targets.cpp fuzz/python_memory.cpp)
  target_link_libraries(fuzz PRIVATE fuzz_entry)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()

add_executable(stack_probe stack_probe.cpp)
target_link_libraries(stack_probe PRIVATE gpuwhy_collect)
