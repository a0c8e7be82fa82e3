#include "collect/intel/backend.h"

#include <algorithm>

#include "base/text.h"
#include "collect/drm/hwmon.h"
#include "collect/drm/pcie_link.h"
#include "collect/intel/gt.h"
#include "collect/intel/load_reader.h"
#include "collect/intel/memory_query.h"
#include "os/file.h"

namespace gpuwhy::collect {
namespace {

using namespace drm;
using namespace intel;

constexpr Duration kMemoryEvery = 5s;
constexpr Duration kShortestEnergySpan = 100ms;
constexpr size_t kLargestMemoryMap = size_t{8} << 20;

class IntelReader final : public CardReader {
 public:
  explicit IntelReader(const CardContext& context)
      : context_(context),
        device_(context.device),
        hwmon_(device_),
        gt_(context.card, device_),
        load_(context),
        energy_channel_(hwmon_.channel("energy", {"card", "pkg", ""})),
        // Every Intel processor has its GPU at this address.
        integrated_(context.card.pci_address.starts_with("0000:00:02.")) {}

  void describe(Entity& gpu, bool /*awake*/) override {
    if (integrated_) set_detail(gpu, "integrated", "yes");
    if (const size_t tiles = device_.names("tile").size(); tiles > 1) set_detail(gpu, "tiles", std::to_string(tiles));
  }

  void read(Observation& gpu, Sample& sample) override {
    const Focus& focus = context_.setup.focus;
    const bool needs_load = focus.needs_any(
        {Metric::Utilization, Metric::RenderEngine, Metric::ComputeEngine, Metric::CopyEngine, Metric::VideoEngine});
    const bool needs_memory =
        focus.needs_any({Metric::MemoryUsed, Metric::MemoryTotal, Metric::MemoryFree, Metric::SystemMemoryUsed});
    const bool needs_clients = needs_load || needs_memory || focus.names(Metric::ProcessCount);
    if (needs_clients) context_.holders.refresh(sample.time);
    const Time now = context_.setup.clock.now();
    const Measured awake = gt_.awake_share(now);
    add(gpu, Metric::Awake, awake, now, now - std::exchange(read_at_, now).value_or(now));
    if (needs_clients) read_clients(now);
    if (needs_load) load_.read(gpu, sample, clients_, awake, now);
    if (needs_memory) read_memory(gpu, now);
    read_power(gpu, now);
    read_temperatures(gpu, now);
    gt_.read_clock(gpu, now);
    gt_.read_throttles(gpu, now);
  }

  void read_slow(Observation& gpu, Time now) override {
    // The limit of the same part as the energy: the card, or its package alone.
    const std::string power = replaced(energy_channel_, "energy", "power");
    const Measured limit =
        first_of(if_positive(hwmon_.number(power, "max", kMicro)), if_positive(hwmon_.number(power, "cap", kMicro)));
    add(gpu, Metric::PowerLimit, limit, now);
    add(gpu, Metric::PowerSetLimit, limit, now);
    add(gpu, Metric::PowerDefaultLimit, if_positive(hwmon_.number(power, "rated_max", kMicro)), now);
    add(gpu, Metric::FanRpm, hwmon_.number("fan1", "input", 1), now);
    // The GPU's own files always say one lane of generation 1.
    add_link(gpu, link_of_switch(context_.card, device_).value_or(PcieLink{}), now);
  }

  const Uses& uses() const override { return uses_; }
  bool poll() override { return load_.poll(context_.setup.clock.now()); }

  void pause() override {
    gt_.pause();
    load_.pause();
    clients_.forget();
    read_at_.reset();
    energy_.reset();
    memory_read_at_.reset();
  }

 private:
  void read_clients(Time now) {
    const NodeHolders& holders = context_.holders;
    clients_.read(holders.of(context_.card.nodes), device_.at(holders.proc()), context_.card.pci_address, now);
    uses_ = clients_.uses();
    std::erase_if(uses_, [](const auto& entry) {
      const Use& use = entry.second;
      return !use.has_worked && use.device_bytes.value_or(0) + use.system_bytes.value_or(0) == 0;
    });
    std::erase_if(has_compute_runtime_, [&](const auto& entry) { return !uses_.contains(entry.first); });
    for (auto& [pid, use] : uses_) use.has_computed = use.has_computed || has_compute_runtime(pid);
  }

  // Before Arc there is no compute engine, and OpenCL and Level Zero run on the render engine.
  bool has_compute_runtime(int pid) {
    const auto [known, is_new] = has_compute_runtime_.try_emplace(pid, false);
    if (is_new) {
      const auto map = os::read_file(sprint("{}/{}/maps", context_.holders.proc(), pid), kLargestMemoryMap);
      known->second = contains_any(map.value_or(""), {"/libze_intel_gpu.so", "/libigdrcl.so"});
    }
    return known->second;
  }

  // A buffer that two clients share counts twice.
  Measured sum_over_clients(std::optional<double> Use::* bytes) const {
    if (!context_.holders.sees_all()) return absent(Absence::Denied);
    Measured sum = context_.holders.of(context_.card.nodes).empty() ? Measured(0) : absent();
    for (const auto& [pid, use] : clients_.uses()) {
      if (const auto part = use.*bytes) sum = sum.value_or(0) + *part;
    }
    return sum;
  }

  void read_memory(Observation& gpu, Time now) {
    add(gpu, Metric::SystemMemoryUsed, sum_over_clients(&Use::system_bytes), now);
    if (!integrated_ && (!memory_read_at_ || now - *memory_read_at_ >= kMemoryEvery ||
                         context_.setup.focus.names(Metric::MemoryUsed))) {
      memory_ = query_memory(context_.card, device_, context_.setup.sysroot);
      memory_read_at_ = now;
    }
    const Measured used = integrated_ ? absent() : first_of(memory_.used, sum_over_clients(&Use::device_bytes));
    add(gpu, Metric::MemoryUsed, used, now);
    add(gpu, Metric::MemoryTotal, memory_.total, now);
    add(gpu, Metric::MemoryFree, used && memory_.total ? Measured(std::max(*memory_.total - *used, 0.0)) : absent(),
        now);
  }

  // The driver has only energy. A count that stands still is not 0 W.
  void read_power(Observation& gpu, Time now) {
    const Measured joules = hwmon_.number(energy_channel_, "input", kMicro);
    add(gpu, Metric::Energy, joules, now);
    if (!joules) return add(gpu, Metric::Power, joules, now);
    const Duration span = energy_ ? now - energy_->first : 0s;
    if (energy_ && span < kShortestEnergySpan) return add(gpu, Metric::Power, watts_, now);
    watts_ = energy_ && *joules > energy_->second ? Measured((*joules - energy_->second) / to_seconds(span))
                                                  : absent(Absence::Stale);
    energy_ = {now, *joules};
    add(gpu, Metric::Power, watts_, now, span);
  }

  void read_temperatures(Observation& gpu, Time now) {
    const Thermometer package = hwmon_.thermometer({"pkg", ""});
    const Thermometer memory = hwmon_.thermometer({"vram"});
    add(gpu, Metric::Temperature, package.celsius, now);
    add(gpu, Metric::MemoryTemperature, memory.celsius, now);
    add(gpu, Metric::TemperatureHeadroom, least_headroom({package, memory}), now);
  }

  CardContext context_;
  const Sysfs& device_;
  Hwmon hwmon_;
  Gt gt_;
  LoadReader load_;
  std::string energy_channel_;
  bool integrated_;
  std::optional<Time> read_at_;
  ClientTable clients_;
  Uses uses_;
  std::map<int, bool> has_compute_runtime_;  // by PID
  DeviceMemory memory_;
  std::optional<Time> memory_read_at_;
  std::optional<std::pair<Time, double>> energy_;
  Measured watts_ = absent(Absence::Stale);
};

}  // namespace

Result<std::unique_ptr<GpuBackend>> open_intel(const SamplerSetup& setup, CallMark& mark) {
  const auto make_reader = [](const CardContext& context) { return std::make_unique<IntelReader>(context); };
  return open_cards({"intel", "Intel", {"i915", "xe"}, make_reader}, setup, mark);
}

}  // namespace gpuwhy::collect
