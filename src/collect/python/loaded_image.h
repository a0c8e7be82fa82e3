#pragma once

#include <optional>
#include <string_view>

#include "collect/python/remote_memory.h"

namespace gpuwhy::collect::python {

// The dynamic symbols of an ELF file, read where the process has loaded it. Stripping leaves them, and no file is
// opened, so it does not matter whether that is in a container or has been replaced.
class LoadedImage {
 public:
  static std::optional<LoadedImage> at(RemoteMemory& memory, Address start);

  // Only of a symbol that this image defines.
  std::optional<Address> find(std::string_view name) const;

 private:
  explicit LoadedImage(RemoteMemory& memory) : memory_(&memory) {}

  bool read_dynamic_section(Address section, Address start);
  std::optional<Address> address_if_named(uint32_t index, std::string_view name) const;
  std::optional<Address> find_by_gnu_hash(std::string_view name) const;
  std::optional<Address> find_by_sysv_hash(std::string_view name) const;

  RemoteMemory* memory_;
  Address bias_ = 0;
  Address symbols_ = 0;
  Address names_ = 0;
  Address gnu_hash_ = 0;
  Address sysv_hash_ = 0;
};

}  // namespace gpuwhy::collect::python
