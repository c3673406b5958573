#pragma once

#include "base/token.h"
#include "speculative.h"

#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>

namespace speculative {

// A failure that reaches the caller as a status and a message.
class Error : public std::runtime_error {
  public:
    Error(speculative_status status, const std::string &message)
        : std::runtime_error(message), status_(status) {}

    speculative_status status() const { return status_; }

  private:
    speculative_status status_;
};

template <typename... Parts>
std::string concat(const Parts &...parts) {
    std::ostringstream text;
    text.imbue(std::locale::classic());
    (text << ... << parts);
    return text.str();
}

template <typename... Parts>
[[noreturn]] void fail(speculative_status status, const Parts &...parts) {
    throw Error(status, concat(parts...));
}

// The message is only put together on failure.
template <typename... Parts>
void require(bool condition, speculative_status status, const Parts &...parts) {
    if (!condition) {
        fail(status, parts...);
    }
}

inline void check_tokens(TokenSpan tokens, size_t n_vocab, Token lowest = 0) {
    for (const Token token : tokens) {
        require(token >= lowest && token < static_cast<Token>(n_vocab), SPECULATIVE_ERROR_ARGUMENT,
                "token id ", token, " is out of range; the vocabulary has ids 0 to ", n_vocab - 1);
    }
}

} // namespace speculative
