#include "collect/intel/memory_query.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <array>
#include <cerrno>

#include "os/posix/descriptor.h"

namespace gpuwhy::collect::intel {
namespace {

using namespace drm;

// The layouts of the kernel's i915_drm.h and xe_drm.h. A region has the same shape in both.
struct Region {
  uint16_t kind;
  uint16_t instance;
  uint32_t unused;
  uint64_t size;
  uint64_t amount;  // i915: what is free; xe: what is used
  std::array<uint64_t, 8> rest;
};

constexpr uint16_t kDeviceRegion = 1;
constexpr size_t kMostRegions = 16;

template <size_t HeaderWords>
struct Regions {
  std::array<uint32_t, HeaderWords> header;  // the count comes first
  std::array<Region, kMostRegions> regions;
};

struct I915Item {
  uint64_t id = 4;  // memory regions
  int32_t length = 0;
  uint32_t flags = 0;
  void* data = nullptr;
};

struct I915Query {
  uint32_t count = 1;
  uint32_t flags = 0;
  I915Item* items = nullptr;
};

struct XeQuery {
  uint64_t extensions = 0;
  uint32_t id = 1;  // memory regions
  uint32_t size = 0;
  void* data = nullptr;
  std::array<uint64_t, 2> reserved{};
};

static_assert(sizeof(Region) == 88 && sizeof(I915Item) == 24 && sizeof(I915Query) == 16 && sizeof(XeQuery) == 40);

constexpr unsigned long kI915Query = _IOWR('d', 0x79, I915Query);
constexpr unsigned long kXeQuery = _IOWR('d', 0x40, XeQuery);

template <size_t HeaderWords>
DeviceMemory sum_of(const Regions<HeaderWords>& answer, bool amount_is_free) {
  double total = 0;
  double amount = 0;
  for (size_t i = 0; i < answer.header[0] && i < kMostRegions; ++i) {
    if (answer.regions[i].kind != kDeviceRegion) continue;
    total += static_cast<double>(answer.regions[i].size);
    amount += static_cast<double>(answer.regions[i].amount);
  }
  if (total == 0) return {};
  // The firmware always takes some. Without CAP_PERFMON, the answer is that nothing is used.
  const double used = amount_is_free ? total - amount : amount;
  return {total, used > 0 ? Measured(used) : absent(Absence::Denied)};
}

DeviceMemory ask_i915(int node) {
  Regions<4> answer{};
  I915Item item{.length = sizeof answer, .data = &answer};
  I915Query query{.items = &item};
  return ioctl(node, kI915Query, &query) == 0 && item.length > 0 ? sum_of(answer, true) : DeviceMemory{};
}

// It takes only the exact size, which the first call gives.
DeviceMemory ask_xe(int node) {
  Regions<2> answer{};
  XeQuery query;
  if (ioctl(node, kXeQuery, &query) != 0 || query.size > sizeof answer) return {};
  query.data = &answer;
  return ioctl(node, kXeQuery, &query) == 0 ? sum_of(answer, false) : DeviceMemory{};
}

}  // namespace

DeviceMemory query_memory(const Card& card, const Sysfs& device, const std::string& sysroot) {
  if (card.render_node.empty()) return {};
  return device.call("the query of memory regions", [&]() -> DeviceMemory {
    const os::UniqueFd node(open((sysroot + card.render_node).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (node) return card.driver == "xe" ? ask_xe(node.get()) : ask_i915(node.get());
    const Absence why = errno == EACCES || errno == EPERM ? Absence::Denied : Absence::Unsupported;
    return {absent(why), absent(why)};
  });
}

}  // namespace gpuwhy::collect::intel
