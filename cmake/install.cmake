include(GNUInstallDirs)
install(TARGETS gpuwhy)

# The program writes its own manual, so that it cannot drift from --help.
function(gpuwhy_install_manual format name folder)
  set(path ${PROJECT_BINARY_DIR}/manual/${name})
  add_custom_command(OUTPUT ${path} COMMAND gpuwhy manual --format ${format} > ${path} DEPENDS gpuwhy VERBATIM)
  add_custom_target(manual_${format} ALL DEPENDS ${path})
  add_dependencies(manual manual_${format})
  install(FILES ${path} DESTINATION ${folder})
endfunction()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/manual)
add_custom_target(manual)
gpuwhy_install_manual(man gpuwhy.1 ${CMAKE_INSTALL_MANDIR}/man1)
gpuwhy_install_manual(bash gpuwhy ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
gpuwhy_install_manual(zsh _gpuwhy ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
gpuwhy_install_manual(fish gpuwhy.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)

install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE TYPE DOC)
install(DIRECTORY docs deploy examples TYPE DOC USE_SOURCE_PERMISSIONS PATTERN debian EXCLUDE PATTERN __pycache__ EXCLUDE)
