#pragma once

#include <optional>

namespace gpuwhy::os {

// A library that is loaded at run time, so that gpuwhy starts without it. It is never unloaded.
class SharedLibrary {
 public:
  // By the system's usual search.
  static std::optional<SharedLibrary> load(const char* name);

  // Sets `function`, and says whether the library has it.
  template <typename Function>
  bool resolve(const char* name, Function& function) const {
    function = reinterpret_cast<Function>(address_of(name));
    return function != nullptr;
  }

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}
  void* address_of(const char* name) const;

  void* handle_;
};

}  // namespace gpuwhy::os
