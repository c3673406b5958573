#include "api/barrier.h"
#include "api/declarations.h"
#include "llama/private/identity.h"

#include <string_view>

using namespace speculative;

namespace {

Declaration find_declaration(const char *name) {
    for (const Declaration &declaration : declarations) {
        if (name != nullptr && std::string_view(name) == declaration.name) {
            return declaration;
        }
    }
    return {};
}

} // namespace

uint32_t speculative_abi_version(void) {
    return SPECULATIVE_ABI_MAJOR * 65536U + SPECULATIVE_ABI_MINOR;
}

speculative_status speculative_handshake(uint32_t major, uint32_t oldest_minor) {
    return barrier([&] {
        require(major == SPECULATIVE_ABI_MAJOR && oldest_minor <= SPECULATIVE_ABI_MINOR,
                SPECULATIVE_ERROR_VERSION, "the caller needs ABI ", major, ".", oldest_minor,
                ", but this libspeculative has ABI ", SPECULATIVE_ABI_MAJOR, ".",
                SPECULATIVE_ABI_MINOR, "; install version ", major, ".", oldest_minor,
                " or a later ", major, ".x");
        check_llama_cpp();
    });
}

const char *speculative_declaration(const char *name) {
    return find_declaration(name).text;
}

uint32_t speculative_struct_size(const char *name) {
    return find_declaration(name).size;
}

const char *speculative_llama_commit(void) {
    return SPECULATIVE_LLAMA_COMMIT;
}

const char *speculative_loaded_llama_commit(void) {
    return loaded_llama_commit();
}

const char *speculative_loaded_llama_path(void) {
    return loaded_llama_path();
}

const char *speculative_last_error(void) {
    return last_error();
}
