# What a large file passes through is built for speed. The rest is built for size: it runs once a second, from cold
# caches, and its pages count as our memory.
# g++ stops inlining when a whole batch has grown by 40%, which makes reading a log a fifth slower.
set(speed_options $<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:--param=inline-unit-growth=200>)
set(size_options $<$<CONFIG:Release>:-Os>)

target_link_libraries(gpuwhy_settings INTERFACE tl::expected)
target_include_directories(gpuwhy_settings SYSTEM INTERFACE
  $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)

# Nearly every file needs these, and parsing them each time would be a third of the build.
file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
foreach(aim speed size)
  add_library(gpuwhy_for_${aim} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/precompiled.cpp)
  target_link_libraries(gpuwhy_for_${aim} PRIVATE gpuwhy_settings)
  target_compile_options(gpuwhy_for_${aim} PRIVATE ${${aim}_options})
  target_precompile_headers(gpuwhy_for_${aim} PRIVATE <algorithm> <array> <chrono> <cmath> <deque> <functional> <map>
    <memory> <optional> <set> <span> <string> <vector> <base/result.h> <base/safe_text.h> <base/text.h> <base/time.h>
    <base/units.h>)
  if(CMAKE_CXX_COMPILER_LAUNCHER)
    set_property(TARGET gpuwhy_for_${aim} PROPERTY CXX_COMPILER_LAUNCHER
      ${PROJECT_SOURCE_DIR}/cmake/without_old_pch.sh ${CMAKE_CXX_COMPILER_LAUNCHER})
  endif()
endforeach()

# Each folder is one library, made of all the sources under it. USES lists the folders it may include from;
# tools/check_includes.py reads these lines and holds the code to them.
# SMALL lists the subfolders and modules of a folder for speed that no large file passes through.
function(gpuwhy_folder name)
  cmake_parse_arguments(arg "" "FOR" "USES;LIBRARIES;SMALL" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/cli/main\\.cpp$")
  list(TRANSFORM arg_USES PREPEND gpuwhy_)
  add_library(gpuwhy_${name} STATIC)
  target_link_libraries(gpuwhy_${name} PUBLIC gpuwhy_settings ${arg_USES} PRIVATE ${arg_LIBRARIES})
  target_compile_options(gpuwhy_${name} PRIVATE ${${arg_FOR}_options})
  target_precompile_headers(gpuwhy_${name} REUSE_FROM gpuwhy_for_${arg_FOR})
  if(arg_SMALL)
    list(JOIN arg_SMALL "|" subfolders)
    set(small ${sources})
    list(FILTER small INCLUDE REGEX "/${name}/(${subfolders})[/.]")
    list(REMOVE_ITEM sources ${small})
    add_library(gpuwhy_${name}_small OBJECT)
    target_link_libraries(gpuwhy_${name}_small PRIVATE gpuwhy_settings ${arg_USES} ${arg_LIBRARIES})
    target_compile_options(gpuwhy_${name}_small PRIVATE ${size_options})
    target_precompile_headers(gpuwhy_${name}_small REUSE_FROM gpuwhy_for_size)
    gpuwhy_add_sources(gpuwhy_${name}_small ${small})
    target_sources(gpuwhy_${name} PRIVATE $<TARGET_OBJECTS:gpuwhy_${name}_small>)
  endif()
  gpuwhy_add_sources(gpuwhy_${name} ${sources})
endfunction()

gpuwhy_folder(base FOR speed LIBRARIES FastFloat::fast_float nlohmann_json::nlohmann_json ${UTF8PROC_LIBRARY})
gpuwhy_folder(os FOR size USES base LIBRARIES ${NCURSES_LIBRARY} ${TINFO_LIBRARY} ${CMAKE_DL_LIBS})
gpuwhy_folder(model FOR speed USES base SMALL faults fields jobs/collective_dump jobs/event_json jobs/exception_kind
  jobs/failure jobs/nccl_status jobs/rank_group jobs/signals profile history servers kernels/kernel)
gpuwhy_folder(net FOR size USES base os LIBRARIES ${HTTP_PARSER_LIBRARY} ${CMAKE_DL_LIBS})
gpuwhy_folder(store FOR speed USES base os model LIBRARIES ${ZSTD_LIBRARY} ${ZLIB_LIBRARY})
gpuwhy_folder(collect FOR size USES base os model net store LIBRARIES ${CMAKE_DL_LIBS})
gpuwhy_folder(ingest FOR speed USES base os model LIBRARIES ${PUGIXML_LIBRARY}
  ${SQLITE_LIBRARY} ${ZLIB_LIBRARY} ${CMAKE_DL_LIBS} Threads::Threads
  SMALL wandb servers model_folder prefix_detection heading_detection text/line_wrapping
  nvidia_smi/smi_remains nvidia_smi/smi_errors nvidia_smi/smi_outline
  table/column_check table/column_names table/column_notes table/given_names table/long_form table/series_name
  table/key_value_line table/machine_column table/packed_cells table/tracker_names nvidia_smi/csv/repeated_rows
  table/table_header amd_smi gpu_z gpustat tegrastats trace/database trace/nsys_csv trace/nsys_sqlite trace/readers
  trace/span_meaning trace/trace_source)
gpuwhy_folder(diagnose FOR speed USES base model SMALL baseline collectives failures faults history profile ranks resolve
  kernels detect/traced servers detect/serving account/server_figures account/server_tracker detect/job/dumped_hang detect/job/hang_in_stacks
  detect/job/job_failed detect/job/nccl_evidence detect/job/slow_ranks window/job_phases window/phase_timeline)
gpuwhy_folder(machine FOR size USES base model diagnose)
gpuwhy_folder(sources FOR size USES base os model net store collect ingest diagnose LIBRARIES Threads::Threads)
gpuwhy_folder(view FOR size USES base os model diagnose machine)
gpuwhy_folder(publish FOR size USES base os model net diagnose view LIBRARIES ${SNAPPY_LIBRARY} ${ZLIB_LIBRARY})
gpuwhy_folder(app FOR size USES base os model net store collect ingest diagnose machine sources view publish LIBRARIES Threads::Threads)
gpuwhy_folder(cli FOR size USES base os model store collect ingest diagnose machine sources view publish app LIBRARIES CLI11::CLI11)

include(${PROJECT_SOURCE_DIR}/cmake/web_assets.cmake)
gpuwhy_embed_web_assets(gpuwhy_view)

target_include_directories(gpuwhy_base SYSTEM PRIVATE ${UTF8PROC_INCLUDE_DIR})
target_include_directories(gpuwhy_store SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_include_directories(gpuwhy_collect SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_include_directories(gpuwhy_publish SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_include_directories(gpuwhy_net SYSTEM PRIVATE ${CURL_INCLUDE_DIR} ${BOOST_INCLUDE_DIR} ${HTTP_PARSER_INCLUDE_DIR})
target_include_directories(gpuwhy_ingest SYSTEM PRIVATE ${BOOST_INCLUDE_DIR} ${RAPIDJSON_INCLUDE_DIR})
target_include_directories(gpuwhy_ingest_small SYSTEM PRIVATE ${BOOST_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR}
  ${SQLITE_INCLUDE_DIR})
target_include_directories(gpuwhy_app SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_compile_definitions(gpuwhy_cli PRIVATE GPUWHY_VERSION="${PROJECT_VERSION}")

add_executable(gpuwhy cli/main.cpp)
target_link_libraries(gpuwhy PRIVATE gpuwhy_cli)
set_target_properties(gpuwhy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
