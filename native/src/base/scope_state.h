#pragma once

#include "base/request.h"

#include <map>
#include <memory>
#include <typeindex>

namespace speculative {

// All that the requests of one scope have taught: at most one value of each type.
class ScopeState {
  public:
    explicit ScopeState(Scope name) : name_(std::move(name)) {}

    const Scope &name() const { return name_; }

    // Made on first use. It lives as long as this object.
    template <typename T>
    T &get() {
        std::shared_ptr<void> &value = values_[typeid(T)];
        if (!value) {
            value = std::make_shared<T>();
        }
        return *static_cast<T *>(value.get());
    }

  private:
    Scope name_;
    std::map<std::type_index, std::shared_ptr<void>> values_;
};

using SharedScope = std::shared_ptr<ScopeState>;

} // namespace speculative
