#pragma once

namespace speculative {

// Throws unless the loaded llama.cpp is the one that this library was built for.
void check_llama_cpp();

// The commit that the loaded llama.cpp reports, which may be "unknown".
const char *loaded_llama_commit();

// The file that our calls to llama.cpp reach, or "" where the system cannot say.
const char *loaded_llama_path();
const char *own_library_path();

// A build for any processor keeps its backends in files, which llama.cpp seeks beside the program.
void load_backends_beside_llama();

} // namespace speculative
