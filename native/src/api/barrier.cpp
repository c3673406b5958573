#include "api/barrier.h"

#include <array>
#include <cstdio>
#include <new>

namespace speculative {
namespace {

// Fixed, so that reporting an error cannot itself run out of memory.
thread_local std::array<char, 2048> message{};

speculative_status report(speculative_status status, const char *text) noexcept {
    size_t length = std::min(std::strlen(text), message.size() - 1);
    while (length > 0 && (static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80U) {
        --length; // never cut inside a UTF-8 character
    }
    std::memcpy(message.data(), text, length);
    message[length] = '\0';
    return status;
}

} // namespace

speculative_status report_exception() noexcept {
    try {
        throw;
    } catch (const Error &error) {
        return report(error.status(), error.what());
    } catch (const std::bad_alloc &) {
        return report(SPECULATIVE_ERROR_MEMORY, "out of memory");
    } catch (const std::exception &error) {
        return report(SPECULATIVE_ERROR_INTERNAL, error.what());
    } catch (...) {
        return report(SPECULATIVE_ERROR_INTERNAL, "unknown exception");
    }
}

const char *last_error() noexcept {
    return message.data();
}

} // namespace speculative
