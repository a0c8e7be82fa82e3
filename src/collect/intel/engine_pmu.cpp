#include "collect/intel/engine_pmu.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "os/posix/descriptor.h"

namespace gpuwhy::collect::intel {
namespace {

using namespace drm;

constexpr uint64_t kMostEnginesInAClass = 9;

// "config=0x2000" or "event=0x02"
std::optional<uint64_t> event_code(const Sysfs& pmu, std::string_view event) {
  const std::string text = pmu.in("events").text(event);
  const size_t digits = text.find("=0x");
  if (digits == std::string::npos) return std::nullopt;
  return parse_integer(std::string_view(text).substr(digits + 3), 16);
}

// From a format such as "config:20-27".
std::optional<uint64_t> in_field(const Sysfs& pmu, std::string_view field, std::optional<uint64_t> value) {
  const std::string text = pmu.in("format").text(field);
  const auto shift = parse_integer(split(value_after(text, "config:"), '-').front());
  return value && shift && *shift >= 0 && *shift < 64 ? std::optional(*value << *shift) : std::nullopt;
}

std::optional<uint64_t> xe_config(const Sysfs& pmu, std::string_view event, uint64_t gt, uint64_t kind,
                                  uint64_t instance) {
  uint64_t config = 0;
  for (const auto& part : {in_field(pmu, "event", event_code(pmu, event)), in_field(pmu, "gt", gt),
                           in_field(pmu, "engine_class", kind), in_field(pmu, "engine_instance", instance)}) {
    if (!part) return std::nullopt;
    config |= *part;
  }
  return config;
}

std::optional<uint64_t> count_of(const os::UniqueFd& event) {
  uint64_t count = 0;
  return ::read(event.get(), &count, sizeof count) == sizeof count ? std::optional(count) : std::nullopt;
}

}  // namespace

std::optional<EnginePmu> EnginePmu::open(const Card& card, const Sysfs& device, const std::string& sysroot) {
  const Sysfs all = device.at(sysroot + "/sys/bus/event_source/devices");
  std::string name = sprint("{}_{}", card.driver, replaced(card.pci_address, ":", "_"));
  // i915 leaves the address out for the integrated GPU.
  if (!all.has(name) && card.driver == "i915" && card.pci_address == "0000:00:02.0") name = card.driver;
  EnginePmu pmu(all.in(name));
  if (card.driver == "xe") {
    pmu.open_xe(device);
  } else {
    pmu.open_i915();
  }
  for (const Counter& counter : pmu.counters_) pmu.capacity_.add(counter.engine, 1);
  if (!utilization_of(pmu.capacity_)) return std::nullopt;
  return pmu;
}

os::UniqueFd EnginePmu::open_event(std::optional<uint64_t> config) const {
  const auto type = parse_integer(pmu_.text("type"));
  if (!type || !config) return {};
  perf_event_attr event{};
  event.type = static_cast<uint32_t>(*type);
  event.size = sizeof event;
  event.config = *config;
  const std::string cpus = pmu_.text("cpumask");
  const auto cpu = static_cast<int>(parse_integer(cpus.substr(0, cpus.find_first_of(",-"))).value_or(0));
  return os::UniqueFd(pmu_.call("perf_event_open", [&] {
    return static_cast<int>(syscall(SYS_perf_event_open, &event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC));
  }));
}

// Events are named as "rcs0-busy".
void EnginePmu::open_i915() {
  for (const std::string& event : pmu_.in("events").names()) {
    const auto engine = engine_named(event.substr(0, event.find_first_of("0123456789")));
    if (!engine || !event.ends_with("-busy")) continue;
    if (os::UniqueFd busy = open_event(event_code(pmu_, event))) counters_.push_back({*engine, std::move(busy)});
  }
}

// sysfs lists the classes of each GT, and not their instances. The driver refuses those that it lacks.
void EnginePmu::open_xe(const Sysfs& device) {
  constexpr std::array<std::string_view, 5> kClasses{"rcs", "bcs", "vcs", "vecs", "ccs"};  // by the driver's numbers
  if (!event_code(pmu_, "engine-active-ticks")) return;
  for (const std::string& tile : device.names("tile")) {
    for (const std::string& gt : device.in(tile).names("gt")) {
      const auto number = parse_integer(std::string_view(gt).substr(2));
      for (uint64_t kind = 0; number && kind < kClasses.size(); ++kind) {
        const auto engine = engine_named(kClasses[kind]);
        if (!engine || !device.has(sprint("{}/{}/engines/{}", tile, gt, kClasses[kind]))) continue;
        for (uint64_t instance = 0; instance < kMostEnginesInAClass; ++instance) {
          os::UniqueFd busy = open_event(xe_config(pmu_, "engine-active-ticks", *number, kind, instance));
          if (!busy) break;
          os::UniqueFd clock = open_event(xe_config(pmu_, "engine-total-ticks", *number, kind, instance));
          if (clock) counters_.push_back({*engine, std::move(busy), std::move(clock)});
        }
      }
    }
  }
}

std::optional<std::pair<PerEngine, Duration>> EnginePmu::read(Time now) {
  const Duration span = now - std::exchange(read_at_, now).value_or(now);
  bool measured = span > 0s;
  PerEngine busy;
  for (Counter& counter : counters_) {
    const auto [count, clock] = pmu_.call("a read of the engine counters", [&] {
      return std::pair{count_of(counter.busy), counter.clock ? count_of(counter.clock) : std::nullopt};
    });
    const auto worked = static_cast<double>(count.value_or(0)) - static_cast<double>(counter.last_busy);
    const double elapsed = counter.clock
                               ? static_cast<double>(clock.value_or(0)) - static_cast<double>(counter.last_clock)
                               : to_seconds(span) * 1e9;
    counter.last_busy = std::max(counter.last_busy, count.value_or(0));
    counter.last_clock = clock.value_or(counter.last_clock);
    measured = measured && count && elapsed > 0;
    if (measured) busy.add(counter.engine, std::clamp(worked / elapsed, 0.0, 1.0));
  }
  return measured ? std::optional(std::pair{busy, span}) : std::nullopt;
}

}  // namespace gpuwhy::collect::intel
