# Writes the man page from the help that the command at `opgraph` prints, so the two cannot differ.
function(ask_opgraph out_text)
  execute_process(COMMAND ${opgraph} ${ARGN} OUTPUT_VARIABLE text RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${opgraph} ${ARGN} failed: ${status}")
  endif()
  string(REPLACE "\\" "\\e" text "${text}")
  string(REPLACE "-" "\\-" text "${text}")
  set(${out_text} "${text}" PARENT_SCOPE)
endfunction()

ask_opgraph(version --version)
ask_opgraph(overview --help)
string(STRIP "${version}" version)
string(REGEX REPLACE "^Usage: (.*)\n\nCommands:.*" "\\1" synopsis "${overview}")
string(REGEX REPLACE "\n +" "\n" synopsis "${synopsis}")
set(page ".TH OPGRAPH 1 \"\" \"${version}\"
.SH NAME
opgraph \\- run, time, inspect and convert neural networks
.SH SYNOPSIS
.nf
${synopsis}
.fi
.SH DESCRIPTION
MODEL is an ONNX, .og, JSON, oneDNN Graph or hipDNN file, which is told by its content.
In a folder of inputs or outputs, each tensor is a NumPy file, <name>.npy.
.SH COMMANDS
")

string(REGEX MATCHALL "\n  [a-z]+" names "${overview}")
foreach(name IN LISTS names)
  string(STRIP "${name}" name)
  ask_opgraph(help ${name} --help)
  string(REGEX REPLACE "^Usage: ([^\n]*)\n\n" ".SS \\1\n" help "${help}")
  string(REPLACE "\n\nOptions:" "" help "${help}")
  string(REGEX REPLACE "\n  ([^ ]+) ([^ ]*) +" "\n.TP\n\\\\fB\\1\\\\fR \\2\n" help "${help}")
  string(APPEND page "${help}")
endforeach()

file(WRITE ${opgraph}.1 "${page}.SH EXIT STATUS
0 on success, 1 on a refusal or a failure, and 2 on wrong usage.
.SH ENVIRONMENT
.TP
.B OG_MAX_ISA
The widest instruction set to use: avx512, avx2, neon or portable.
.TP
.B OG_LIMITS
What a model may ask for, as in nodes=5M,memory_bytes=2G. A refusal names the limit.
")
