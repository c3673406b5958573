// Usage: properties products|attention|others INSTRUCTION_SET N_CASES
//        properties memory ROOT

#include "graph.h"
#include "kernel/ggml/hook.h"
#include "kernel/ggml/memory.h"

#include <string>

int main(int /*argc*/, char **argv) {
    if (argv[1] == std::string("memory")) {
        std::printf("%zu\n", speculative::kernel::available_memory(argv[2]));
        return 0;
    }
    ggml_cpu_init();
    for (const char *set : speculative::kernel::instruction_sets()) {
        if (set == std::string(argv[2])) {
            const std::string part = argv[1];
            const auto check = part == "products"    ? check_products
                               : part == "attention" ? check_attention
                                                     : check_others;
            check(set, std::stoi(argv[3]));
            return 0;
        }
    }
    return 1;
}
