# Each target is linked with replay.c for ctest or, when scripts/fuzz sets FUZZ, with libFuzzer.
add_library(fuzz-support STATIC target.c moves.c ../fake_store.c ../fixture.c ../requests.c
                                ../table_text.c ../transcript.c)
target_include_directories(fuzz-support PUBLIC ..)
target_link_libraries(fuzz-support PUBLIC server PkgConfig::CUNIT)
if(NOT FUZZ)
  target_sources(fuzz-support PRIVATE replay.c)
endif()

foreach(name connection event frame login table)
  add_executable(fuzz-${name} fuzz_${name}.c)
  target_link_libraries(fuzz-${name} fuzz-support)
  if(FUZZ)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  else()
    file(GLOB inputs CONFIGURE_DEPENDS corpus/${name}.*)
    add_test(NAME fuzz-${name} COMMAND fuzz-${name} ${inputs})
  endif()
endforeach()
