#pragma once

namespace speculative {

// Throws unless the loaded llama.cpp is the one that this library was built for.
void check_host();

// The commit that the loaded llama.cpp reports, which may be "unknown".
const char *host_commit();

// The file that our calls to llama.cpp reach, or "" where the system cannot say.
const char *host_path();

} // namespace speculative
