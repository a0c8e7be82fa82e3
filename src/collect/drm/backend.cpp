#include <algorithm>
#include <list>

#include "base/units.h"
#include "collect/drm/gpu.h"

namespace gpuwhy::collect::drm {
namespace {

// These drivers keep no history, and one instant of a job with gaps reads as idle or as flat out.
constexpr Duration kFirstLook = 900ms;  // with the two ticks that follow, a second
constexpr Duration kFirstLookStep = 100ms;

class DrmBackend final : public GpuBackend {
 public:
  DrmBackend(Vendor vendor, std::vector<Card> cards, SamplerSetup setup, CallMark& mark)
      : vendor_(std::move(vendor)),
        setup_(std::move(setup)),
        holders_(setup_.sysroot),
        count_(static_cast<int>(cards.size())) {
    // Being let into some of them is an allocation. A monitor that is let into none can still read them all.
    const bool allocated = std::ranges::any_of(cards, &Card::may_open);
    int index = setup_.first_index;
    for (Card& card : cards) {
      if (allocated && !card.may_open) {
        ++denied_;
      } else if (std::ranges::find(setup_.skip, index) == setup_.skip.end()) {
        gpus_.emplace_back(vendor_, std::move(card), index, setup_, mark, holders_);
      }
      ++index;
    }
    drop_shared_uuids();
    if (setup_.lookback >= kFirstLook && setup_.focus.needs_any({Metric::Utilization, Metric::Power}))
      take_first_look();
  }

  int count() const override { return count_; }

  void list(Sample& sample) override {
    for (const Gpu& gpu : gpus_) sample.observe(gpu.entity());
    if (denied_ > 0)
      sample.note(sprint("Left out {} that this user or job may not open.", counted(denied_, vendor_.name + " GPU")));
  }

  void read(Sample& sample) override {
    if (setup_.focus.needs_any({Metric::ProcessCount})) holders_.refresh(sample.time);
    for (Gpu& gpu : gpus_) gpu.read(sample);
    std::ranges::move(std::exchange(early_events_, {}), std::back_inserter(sample.events));
  }

  bool needs_polling() const override { return true; }

  bool poll() override {
    bool again = false;
    for (Gpu& gpu : gpus_) again = gpu.poll() || again;
    return again;
  }

 private:
  void drop_shared_uuids() {
    std::map<std::string, int> counts;
    for (const Gpu& gpu : gpus_) ++counts[gpu.entity()->uuid];
    for (Gpu& gpu : gpus_) {
      if (counts[gpu.entity()->uuid] > 1) gpu.drop_uuid();
    }
  }

  // In place of the history that was asked for. Only a GPU with a job on it is worth the wait.
  void take_first_look() {
    Sample first{setup_.clock.now()};
    read(first);
    early_events_ = std::move(first.events);
    const bool needs_a_difference = std::ranges::any_of(first.observations, [](const Observation& gpu) {
      return gpu.entity->kind == EntityKind::Gpu && gpu.health == Health::Ok && !gpu.value(Metric::Utilization);
    });
    const Duration length = std::ranges::any_of(gpus_, &Gpu::has_compute_process) ? kFirstLook
                            : needs_a_difference                                  ? kFirstLookStep
                                                                                  : 0s;
    const Time end = setup_.clock.now() + length;
    while (setup_.clock.now() < end) {
      os::sleep_for(kFirstLookStep);
      poll();
    }
  }

  Vendor vendor_;
  SamplerSetup setup_;
  NodeHolders holders_;
  std::list<Gpu> gpus_;  // a Gpu's reader refers to its members, so it must not move
  std::vector<Event> early_events_;
  int count_;
  int denied_ = 0;
};

}  // namespace

std::unique_ptr<GpuBackend> open_cards(Vendor vendor, const SamplerSetup& setup, CallMark& mark) {
  std::vector<Card> cards = find_cards(setup.sysroot, vendor.drivers);
  if (cards.empty()) return nullptr;
  return std::make_unique<DrmBackend>(std::move(vendor), std::move(cards), setup, mark);
}

}  // namespace gpuwhy::collect::drm
