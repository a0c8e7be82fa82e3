#pragma once

#include <array>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "os/process_memory.h"

namespace gpuwhy::collect::python {

using Address = uint64_t;

struct AddressRange {
  Address start = 0;
  Address end = 0;
};

// The start of a structure, as it was at one moment.
class Snapshot {
 public:
  static constexpr size_t kLargest = 256;  // bytes

  explicit Snapshot(std::span<const std::byte> bytes) : size_(std::min(bytes.size(), kLargest)) {
    std::memcpy(bytes_.data(), bytes.data(), size_);
  }

  // Zero beyond what was read.
  template <typename T = Address>
  T at(size_t offset) const {
    T value{};
    if (offset <= size_ && sizeof value <= size_ - offset) std::memcpy(&value, &bytes_[offset], sizeof value);
    return value;
  }

 private:
  std::array<std::byte, kLargest> bytes_;
  size_t size_;
};

// A 64-bit process's memory. Nothing in it can be trusted, and it changes between any two reads.
class RemoteMemory {
 public:
  explicit RemoteMemory(std::unique_ptr<os::ProcessMemory> memory) : memory_(std::move(memory)) {}

  // These are never read, whatever a stale pointer says. A read there goes to the device, or moves pages off the GPU.
  void avoid(std::vector<AddressRange> devices) { devices_ = std::move(devices); }

  // All of it, or nothing.
  bool read(Address address, std::span<std::byte> into);

  template <typename T = Address>
  std::optional<T> value(Address address) {
    T result{};
    return read(address, std::as_writable_bytes(std::span(&result, 1))) ? std::optional(result) : std::nullopt;
  }

  std::optional<Snapshot> snapshot(Address address, size_t size);
  std::optional<std::string> bytes(Address address, size_t size);

  // For neighbours, such as the frames of a call stack: it reads whole pages, and keeps them until forget_pages().
  std::optional<Snapshot> snapshot_by_page(Address address, size_t size);
  void forget_pages() { pages_read_ = 0; }

 private:
  static constexpr size_t kPage = 4096;

  struct Page {
    Address address = 0;
    std::array<std::byte, kPage> bytes;
  };

  std::unique_ptr<os::ProcessMemory> memory_;
  std::vector<AddressRange> devices_;  // sorted
  std::array<Page, 3> pages_;
  size_t pages_read_ = 0;
};

}  // namespace gpuwhy::collect::python
