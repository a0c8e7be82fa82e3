#include "collect/nvidia/sleep_guard.h"

#include <algorithm>

#include "base/text.h"
#include "collect/measured.h"
#include "os/file.h"

namespace gpuwhy::collect::nvml {
namespace {

constexpr Duration kIdleUntilRelease = 12s;  // longer than a plain `explain`
constexpr Duration kLongestIdleUntilRelease = 30min;
constexpr Duration kTimeToFallAsleep = 25s;  // laptops take 6 to 20 s

struct BusGpu {
  std::string folder;
  EntityPtr entity;

  std::string read(const char* file) const { return std::string(trim(os::read_file(folder + file).value_or(""))); }
  bool is_asleep() const { return read("/power/runtime_status").starts_with("suspend"); }

  // Tuning tools allow sleep on desktops too, where it never comes. So it must have slept before.
  bool can_sleep() const {
    return is_asleep() ||
           (read("/power/control") == "auto" && parse_number(read("/power/runtime_suspended_time")) > 0.0);
  }
};

// In NVML's order. None of these files wakes a GPU.
std::vector<BusGpu> gpus_on_the_bus(const SamplerSetup& setup) {
  const std::string folder = setup.sysroot + "/sys/bus/pci/drivers/nvidia/";
  std::vector<std::string> addresses = os::list_folder(folder);
  std::erase_if(addresses, [](const std::string& name) { return !contains(name, ":"); });
  std::ranges::sort(addresses);
  std::vector<BusGpu> gpus;
  gpus.reserve(addresses.size());
  for (const std::string& address : addresses) {
    gpus.push_back({folder + address, share({.kind = EntityKind::Gpu,
                                             .id = address,
                                             .host = setup.host,
                                             .name = "NVIDIA GPU",
                                             .index = static_cast<int>(gpus.size()),
                                             .pci_address = address,
                                             .vendor = "nvidia"})});
  }
  return gpus;
}

// An X server holds a few MiB of a sleeping GPU, so graphics clients do not count.
bool shows_use(const Observation& observation) {
  const Entity& entity = *observation.entity;
  if (entity.kind == EntityKind::Client) return !entity.graphics_only;
  return entity.detail("display_active") == "Enabled" ||
         std::ranges::any_of(observation.readings, [](const Reading& reading) {
           const bool is_load = reading.metric == Metric::Utilization || reading.metric == Metric::Encoder ||
                                reading.metric == Metric::Decoder;
           return is_load && reading.present() && reading.value > 0.02;
         });
}

class SleepGuard final : public GpuBackend {
 public:
  SleepGuard(Attach attach, SamplerSetup setup, CallMark& mark, std::vector<BusGpu> gpus)
      : attach_(attach),
        setup_(std::move(setup)),
        mark_(mark),
        gpus_(std::move(gpus)),
        first_seen_asleep_(all_asleep()) {}

  Result<> start() { return first_seen_asleep_ ? Result<>() : take_hold(); }

  int count() const override { return static_cast<int>(gpus_.size()); }

  void list(Sample& sample) override { driver_ ? driver_->list(sample) : add_unread(sample); }

  void read(Sample& sample) override {
    if (!driver_ && all_asleep()) leave_alone_until_ = {};
    if (!driver_ && !all_asleep() && sample.time >= leave_alone_until_) attach_again(sample);
    if (!driver_) {
      add_unread(sample);
      return;
    }
    const auto before = std::ssize(sample.observations);
    driver_->read(sample);
    for (const Observation& observation : std::span(sample.observations).subspan(before)) {
      if (shows_use(observation)) used_at_ = sample.time;
      for (BusGpu& gpu : gpus_) {
        if (observation.entity->kind == EntityKind::Gpu && observation.entity->pci_address == gpu.entity->pci_address)
          gpu.entity = observation.entity;
      }
    }
    if (sample.time - used_at_ < idle_until_release_) return;
    driver_.reset();
    leave_alone_until_ = sample.time + kTimeToFallAsleep;
  }

  bool needs_polling() const override { return driver_ && driver_->needs_polling(); }
  bool poll() override { return driver_ && driver_->poll(); }

 private:
  bool all_asleep() const { return std::ranges::all_of(gpus_, &BusGpu::is_asleep); }

  Result<> take_hold() {
    auto driver = attach_(setup_, mark_, first_seen_asleep_);
    if (!driver) return fail(driver.error());
    driver_ = std::move(*driver);
    used_at_ = setup_.clock.now();
    return {};
  }

  void attach_again(Sample& sample) {
    // If it did not fall asleep, something else keeps it awake, and letting go only leaves holes in the readings.
    const bool slept = leave_alone_until_ == Time{};
    idle_until_release_ = slept ? kIdleUntilRelease : std::min(idle_until_release_ * 4, kLongestIdleUntilRelease);
    leave_alone_until_ = sample.time + kTimeToFallAsleep;
    setup_.lookback = {};
    if (const auto attached = take_hold(); !attached) sample.note("While watching: " + attached.error().message);
  }

  void add_unread(Sample& sample) const {
    for (const BusGpu& gpu : gpus_) {
      Observation& observation = sample.observe(gpu.entity, gpu.is_asleep() ? Health::Asleep : Health::Ok);
      collect::add_unread(observation, Absence::Stale, sample.time);
    }
  }

  Attach attach_;
  SamplerSetup setup_;
  CallMark& mark_;
  std::vector<BusGpu> gpus_;
  bool first_seen_asleep_;
  std::unique_ptr<GpuBackend> driver_;
  Time used_at_;
  Time leave_alone_until_;  // no time, once it has been seen asleep
  Duration idle_until_release_ = kIdleUntilRelease;
};

}  // namespace

Result<std::unique_ptr<GpuBackend>> attach_unless_asleep(Attach attach, const SamplerSetup& setup, CallMark& mark) {
  std::vector<BusGpu> gpus = gpus_on_the_bus(setup);
  if (setup.focus.may_wake || gpus.empty() || !std::ranges::all_of(gpus, &BusGpu::can_sleep))
    return attach(setup, mark, false);
  auto guard = std::make_unique<SleepGuard>(attach, setup, mark, std::move(gpus));
  if (const auto started = guard->start(); !started) return fail(started.error());
  return guard;
}

}  // namespace gpuwhy::collect::nvml
