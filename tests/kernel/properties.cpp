// Usage: properties products|attention|others INSTRUCTION_SET N_CASES

#include "graph.h"
#include "kernel/ggml/hook.h"

#include <string>

int main(int /*argc*/, char **argv) {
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
