// Usage: properties products|attention INSTRUCTION_SET N_CASES

#include "graph.h"
#include "kernel/ggml/hook.h"

#include <string>

int main(int /*argc*/, char **argv) {
    ggml_cpu_init();
    for (const char *set : speculative::kernel::instruction_sets()) {
        if (set == std::string(argv[2])) {
            const bool products = argv[1] == std::string("products");
            (products ? check_products : check_attention)(set, std::stoi(argv[3]));
            return 0;
        }
    }
    return 1;
}
