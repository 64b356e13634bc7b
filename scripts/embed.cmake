# Writes OUTPUT: a C table named SYMBOL with the files that match PATTERN, in name order. A name is
# a path from the pattern's folder.
get_filename_component(folder ${PATTERN} DIRECTORY)
file(GLOB_RECURSE files ${PATTERN})
set(arrays "")
set(rows "")
set(index 0)
foreach(file IN LISTS files)
  file(RELATIVE_PATH name ${folder} ${file})
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," numbers "${hex}")
  string(APPEND arrays "static const unsigned char file${index}[] = {${numbers}0};\n")
  string(APPEND rows "    {\"${name}\", (const char *)file${index}, sizeof file${index} - 1},\n")
  math(EXPR index "${index} + 1")
endforeach()
file(WRITE ${OUTPUT} "#include \"base/embedded.h\"\n${arrays}"
     "const struct embedded_file ${SYMBOL}[] = {\n${rows}    {NULL, NULL, 0},\n};\n")
