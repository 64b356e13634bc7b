cmake_minimum_required(VERSION 3.20)
project(pgque-amqp VERSION 0.2.0 LANGUAGES C)

include(CMakeDependentOption)
option(BUILD_TESTING "Build the unit tests" ON)
# Off for users, whose compiler and libraries may warn of things that ours do not.
cmake_dependent_option(STRICT "Make warnings errors, and keep assert() active" OFF BUILD_TESTING OFF)
option(SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(FUZZ "Link tests/fuzz/ with libFuzzer; scripts/fuzz sets this" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE PGQUE_AMQP_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
                    -Wno-format-nonliteral -Wvla -fstack-protector-strong)
if(STRICT)
  add_compile_options(-Werror -UNDEBUG)
endif()
if(SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
                  libpq>=14 librabbitmq>=0.9 libevent_core>=2.1.8 libevent_extra>=2.1.8
                  libevent_openssl>=2.1.8 jansson>=2.14 openssl>=3.0 libpcre2-8>=10.30 libcurl>=7.65)

# Each call turns the files that match a pattern, in its folder and below, into a table of
# `struct embedded_file`.
function(embed symbol pattern)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${pattern})
  set(output ${CMAKE_BINARY_DIR}/embedded/${symbol}.c)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DSYMBOL=${symbol} -DPATTERN=${CMAKE_SOURCE_DIR}/${pattern}
            -DOUTPUT=${output} -P ${CMAKE_SOURCE_DIR}/scripts/embed.cmake
    DEPENDS ${files} scripts/embed.cmake
    VERBATIM)
  target_sources(server PRIVATE ${output})
endfunction()

file(GLOB_RECURSE server_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER server_sources EXCLUDE REGEX "/src/cli/main\\.c$")
add_library(server STATIC ${server_sources})
target_include_directories(server PUBLIC src)
target_link_libraries(server PUBLIC PkgConfig::LIBRARIES m pthread)
# Unoptimised, a login would take seconds.
set_source_files_properties(src/broker/auth/pbkdf2.c PROPERTIES COMPILE_OPTIONS -O2)
embed(embedded_adapter compat/*.sql)
embed(embedded_migrations sql/migrations/*.sql)
embed(embedded_functions sql/functions/*.sql)
embed(embedded_statements sql/statements/*.sql)
embed(embedded_page src/admin/page/*.*)

add_executable(pgque-amqp src/cli/main.c)
target_link_libraries(pgque-amqp server)

if(BUILD_TESTING)
  pkg_check_modules(CUNIT REQUIRED IMPORTED_TARGET cunit)
  enable_testing()
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/test_*.c)
  list(APPEND test_sources ${CMAKE_SOURCE_DIR}/tests/main.c)
  file(GLOB_RECURSE support_sources CONFIGURE_DEPENDS tests/*.c)
  list(FILTER support_sources EXCLUDE REGEX "/tests/fuzz/[^/]*$")
  list(REMOVE_ITEM support_sources ${test_sources})
  add_library(test-support STATIC ${support_sources})
  target_include_directories(test-support PUBLIC tests)
  target_link_libraries(test-support PUBLIC server PkgConfig::CUNIT)
  add_executable(unit-tests ${test_sources})
  target_link_libraries(unit-tests test-support)
  add_test(NAME unit-tests COMMAND unit-tests)

  file(GLOB load_sources CONFIGURE_DEPENDS bench/load/*.c)
  list(FILTER load_sources EXCLUDE REGEX "/(base|delayrelay)\\.c$")
  add_library(load-base STATIC bench/load/base.c)
  add_executable(amqpload ${load_sources})
  target_include_directories(amqpload PRIVATE src)
  target_link_libraries(amqpload load-base PkgConfig::LIBRARIES pthread)
  add_executable(delayrelay bench/load/delayrelay.c)
  target_link_libraries(delayrelay load-base pthread)
  add_subdirectory(tests/fuzz)
endif()

include(scripts/package/install.cmake)
