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

} // namespace speculative
