cmake_minimum_required(VERSION 3.22)
project(gpuwhy VERSION 0.1.0 LANGUAGES CXX)

option(GPUWHY_TESTS "Build the tests and the stand-in driver" OFF)
option(GPUWHY_WERROR "Treat compiler warnings as errors" OFF)
option(GPUWHY_SANITIZE "Build with ASan and UBSan" OFF)
option(GPUWHY_TSAN "Build with TSan" OFF)
option(GPUWHY_UNITY "Compile sources in batches; needs Python" OFF)
option(GPUWHY_FUZZ "Build for libFuzzer; needs clang" OFF)
set(GPUWHY_BATCH_SIZE 64 CACHE STRING "The most sources in a batch")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

include(cmake/dependencies.cmake)
include(cmake/unity.cmake)

# Designated initializers leave out members on purpose, hence the one exception.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # g++ 12 gives these falsely inside std::string.
  add_compile_options(-Wno-restrict -Wno-stringop-overread)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # And later ones this, inside fmt 9.
  add_compile_options(-Wno-array-bounds)
endif()
if(GPUWHY_WERROR)
  add_compile_options(-Werror)
endif()

# Settings of the product and its unit tests. The stand-in driver does without them: Python loads it too.
add_library(gpuwhy_settings INTERFACE)
target_include_directories(gpuwhy_settings INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(gpuwhy_settings INTERFACE -ffunction-sections -fdata-sections -fstack-protector-strong)
if(GPUWHY_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  # These guard every use of a pointer, which doubles the code, and ASan catches most of what they would.
  list(APPEND sanitizers -fno-sanitize=null,alignment,vptr,object-size,pointer-overflow)
  target_compile_options(gpuwhy_settings INTERFACE ${sanitizers} -fno-omit-frame-pointer
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  target_compile_definitions(gpuwhy_settings INTERFACE _GLIBCXX_ASSERTIONS)
  # Relocating the sanitizers' tables would be most of each start.
  target_link_options(gpuwhy_settings INTERFACE ${sanitizers}
    $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie>)
elseif(GPUWHY_TSAN)
  target_compile_options(gpuwhy_settings INTERFACE -fsanitize=thread $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  target_link_options(gpuwhy_settings INTERFACE -fsanitize=thread)
else()
  # Only the C library stays dynamic, which NVML needs, so the binary can be copied to another machine.
  target_link_options(gpuwhy_settings INTERFACE -static-libstdc++ -static-libgcc -Wl,--gc-sections)
endif()

if(GPUWHY_FUZZ)
  target_compile_options(gpuwhy_settings INTERFACE -fsanitize=fuzzer-no-link)
endif()

add_subdirectory(src)
include(cmake/install.cmake)

if(GPUWHY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
