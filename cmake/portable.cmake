# A toolchain for a binary that runs on glibc 2.28. tools/package.sh sets these, and installs what they name.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $ENV{GPUWHY_PROCESSOR})
set(triple ${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu)
set(sysroot $ENV{GPUWHY_COMPILERS}/${triple}/sysroot)

set(CMAKE_CXX_COMPILER $ENV{GPUWHY_COMPILERS}/bin/${triple}-g++)
set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES $ENV{GPUWHY_LIBRARIES}/usr/include)
set(CMAKE_CXX_FLAGS_INIT "-fPIE -D_FORTIFY_SOURCE=2 -ffile-prefix-map=$ENV{GPUWHY_LIBRARIES}= -ffile-prefix-map=$ENV{GPUWHY_COMPILERS}=")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-pie -Wl,-z,relro,-z,now")
set(CMAKE_SKIP_RPATH ON)

# Nothing may come from the machine that builds.
set(CMAKE_FIND_ROOT_PATH $ENV{GPUWHY_LIBRARIES})
set(CMAKE_LIBRARY_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_CROSSCOMPILING_EMULATOR env)
else()
  set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${CMAKE_SYSTEM_PROCESSOR} -L ${sysroot})
endif()
