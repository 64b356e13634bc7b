# What `cmake --install` installs, and the Debian package that `cpack` makes of it.
include(GNUInstallDirs)
set(here ${CMAKE_CURRENT_LIST_DIR})

add_custom_command(
  TARGET pgque-amqp POST_BUILD
  COMMAND ${here}/write-manual $<TARGET_FILE:pgque-amqp> > pgque-amqp.1
  COMMAND gzip -9nf pgque-amqp.1
  BYPRODUCTS pgque-amqp.1.gz
  VERBATIM)
set_property(TARGET pgque-amqp APPEND PROPERTY LINK_DEPENDS ${here}/write-manual)

install(TARGETS pgque-amqp)
install(FILES ${CMAKE_BINARY_DIR}/pgque-amqp.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${here}/pgque-amqp.service DESTINATION lib/systemd/system)
install(FILES ${here}/pgque-amqp.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/pgque-amqp)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
# Only the package writes to /etc, since dpkg keeps an edited file and `cmake --install` would not.
install(FILES ${here}/pgque-amqp.conf DESTINATION /etc COMPONENT conffiles EXCLUDE_FROM_ALL)

set(PACKAGE_POSTGRESQL 15 CACHE STRING "Major version of PostgreSQL that the .deb depends on")
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_CMAKE_PROJECTS ${CMAKE_BINARY_DIR} ${PROJECT_NAME} ALL /
                                 ${CMAKE_BINARY_DIR} ${PROJECT_NAME} conffiles /)
set(CPACK_PRE_BUILD_SCRIPTS ${here}/permissions.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The pgque-amqp maintainers" CACHE STRING "Maintainer of the .deb")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "AMQP 0-9-1 server that keeps its queues in PostgreSQL")
set(CPACK_PACKAGE_DESCRIPTION
    "RabbitMQ clients work with only the host name changed. Durable queues are\n\
PgQue queues, in a private PostgreSQL or in a database of your own.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# procps has the `kill` of the unit's ExecReload.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "adduser, init-system-helpers, procps, postgresql-${PACKAGE_POSTGRESQL}, postgresql-${PACKAGE_POSTGRESQL}-pgq3")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${here}/debian/conffiles ${here}/debian/postinst
                                       ${here}/debian/prerm ${here}/debian/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
