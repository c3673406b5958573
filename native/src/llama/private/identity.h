#pragma once

namespace speculative {

// Throws unless the loaded llama.cpp is the one that this library was built for.
void check_llama_cpp();

// The commit that the loaded llama.cpp reports, which may be "unknown".
const char *loaded_llama_commit();

// The file that our calls to llama.cpp reach, or "" where the system cannot say.
const char *loaded_llama_path();
const char *own_library_path();

// Null if libllama does not export it, or where the system cannot say.
void *symbol_of_llama(const char *name);

template <typename Function>
void find_in_llama(Function *&function, const char *name) {
    function = reinterpret_cast<Function *>(symbol_of_llama(name));
}

// A build for any processor keeps its backends in files, which llama.cpp seeks beside the program.
void load_backends_beside_llama();

} // namespace speculative
