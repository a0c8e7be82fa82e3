#include "os/shared_library.h"

#include <dlfcn.h>

namespace gpuwhy::os {

std::optional<SharedLibrary> SharedLibrary::load(const char* name) {
  void* handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  return handle != nullptr ? std::optional(SharedLibrary(handle)) : std::nullopt;
}

void* SharedLibrary::address_of(const char* name) const { return dlsym(handle_, name); }

}  // namespace gpuwhy::os
