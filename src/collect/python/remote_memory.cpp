#include "collect/python/remote_memory.h"

#include <algorithm>

namespace gpuwhy::collect::python {
namespace {

constexpr Address kEndOfUserSpace = Address{1} << 56;

}  // namespace

bool RemoteMemory::read(Address address, std::span<std::byte> into) {
  if (address < kPage || address >= kEndOfUserSpace) return false;
  const auto device = std::ranges::upper_bound(devices_, address, {}, &AddressRange::end);
  if (device != devices_.end() && device->start < address + into.size()) return false;
  return into.empty() || memory_->read(address, into) == into.size();
}

std::optional<Snapshot> RemoteMemory::snapshot(Address address, size_t size) {
  std::array<std::byte, Snapshot::kLargest> buffer;
  const auto wanted = std::span(buffer).first(std::min(size, buffer.size()));
  return read(address, wanted) ? std::optional(Snapshot(wanted)) : std::nullopt;
}

std::optional<std::string> RemoteMemory::bytes(Address address, size_t size) {
  std::string text(size, '\0');
  return read(address, std::as_writable_bytes(std::span(text))) ? std::optional(std::move(text)) : std::nullopt;
}

std::optional<Snapshot> RemoteMemory::snapshot_by_page(Address address, size_t size) {
  const size_t offset = address % kPage;
  if (offset + size > kPage) return snapshot(address, size);
  const auto kept = std::span(pages_).first(std::min(pages_read_, pages_.size()));
  if (const auto page = std::ranges::find(kept, address - offset, &Page::address); page != kept.end())
    return Snapshot(std::span(page->bytes).subspan(offset, size));
  Page& page = pages_[pages_read_++ % pages_.size()];
  page.address = address - offset;
  if (read(page.address, page.bytes)) return Snapshot(std::span(page.bytes).subspan(offset, size));
  forget_pages();
  return std::nullopt;
}

}  // namespace gpuwhy::collect::python
