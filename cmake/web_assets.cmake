# Puts the report's style and scripts, and uPlot, into a target. It is done while configuring, so that lint finds the
# source without a build; a change to any of the files configures again.
set(GPUWHY_UPLOT_DIR ${PROJECT_SOURCE_DIR}/web/node_modules/uplot CACHE PATH "The npm package uplot")
find_program(ESBUILD esbuild REQUIRED)

function(gpuwhy_check_embeddable name content)
  string(TOLOWER "${content}" lower)
  if(lower MATCHES "</script|</style|<!--|\\)embedded\"")
    message(FATAL_ERROR "${name} has '${CMAKE_MATCH_0}' in it, which cannot be embedded in a page")
  endif()
endfunction()

function(gpuwhy_read_asset path variable)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} content)
  gpuwhy_check_embeddable(${path} "${content}")
  set(${variable} "${content}" PARENT_SCOPE)
endfunction()

function(gpuwhy_embed_web_assets target)
  set(web ${PROJECT_SOURCE_DIR}/web)
  gpuwhy_read_asset(${web}/report.css style)

  file(GLOB_RECURSE modules CONFIGURE_DEPENDS ${web}/page/*.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${web}/main.js ${modules})
  execute_process(COMMAND ${ESBUILD} main.js --bundle --format=esm --charset=utf8 --log-level=warning
    WORKING_DIRECTORY ${web} OUTPUT_VARIABLE script COMMAND_ERROR_IS_FATAL ANY)
  gpuwhy_check_embeddable("The bundle of web/main.js" "${script}")

  set(uplot_style "")
  set(uplot_script "")
  file(GLOB uplot CONFIGURE_DEPENDS ${GPUWHY_UPLOT_DIR}/dist/uPlot.iife.min.js)
  if(uplot)
    gpuwhy_read_asset(${GPUWHY_UPLOT_DIR}/dist/uPlot.min.css uplot_style)
    gpuwhy_read_asset(${GPUWHY_UPLOT_DIR}/LICENSE licence)
    gpuwhy_read_asset(${uplot} library)
    set(uplot_script "/* uPlot\n\n${licence}\n*/\n${library}")
  else()
    message(WARNING "uPlot is not in ${GPUWHY_UPLOT_DIR}, so HTML reports will have no charts. "
                    "To add them, run 'npm ci --omit=dev' in web/ and build again.")
  endif()

  configure_file(${PROJECT_SOURCE_DIR}/cmake/web_assets.cpp.in web_assets.cpp @ONLY)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/web_assets.cpp)
endfunction()
