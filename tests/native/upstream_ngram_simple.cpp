// Reads "n m" and a history, and prints llama.cpp's ngram-simple draft after each of its tokens.

#include <common/ngram-map.h>
#include <iostream>

// Its logging is all that ties ngram-map.cpp to the rest of llama.cpp.
#include <common/log.h>
int common_log_get_verbosity_thold() {
    return -1;
}
common_log *common_log_main() {
    return nullptr;
}
void common_log_add(common_log *, ggml_log_level, const char *, ...) {}

int main() {
    common_ngram_simple_config config{};
    std::cin >> config.size_ngram >> config.size_mgram;
    llama_tokens history;
    for (llama_token last = 0; std::cin >> last; history.push_back(last)) {
        for (const llama_token token : common_ngram_simple_draft(config, history, last)) {
            std::cout << token << ' ';
        }
        std::cout << '\n';
    }
}
