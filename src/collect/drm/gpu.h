#pragma once

#include "collect/drm/card_reader.h"
#include "collect/drm/rest.h"

namespace gpuwhy::collect::drm {

// One card through sleep, loss and return. It decides when its reader may touch the GPU.
class Gpu {
 public:
  Gpu(const Vendor& vendor, Card card, int index, const SamplerSetup& setup, CallMark& mark, NodeHolders& holders);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  const EntityPtr& entity() const { return entity_; }

  // For a UUID that another GPU has too, as virtual functions of one card do.
  void drop_uuid();

  void read(Sample& sample);
  bool poll() { return reading_ && reader_->poll(); }
  bool has_compute_process() const;

 private:
  void attach();
  void describe(bool awake);
  bool is_present();
  bool answers_on_the_bus() const;
  bool drives_a_display() const;
  std::optional<Duration> sleep_timer() const;
  double sign_of_use() const;
  void observe_unread(Sample& sample, Health health, Absence why);
  void read_slow(Time now);

  const Vendor& vendor_;
  Card card_;
  const SamplerSetup& setup_;
  NodeHolders& holders_;
  Sysfs device_;
  std::unique_ptr<CardReader> reader_;  // null while its driver is gone
  EntityPtr entity_;
  bool reading_ = false;
  bool described_awake_ = false;
  RestPolicy rest_;
  std::optional<Duration> sleep_timer_;
  std::optional<Time> slow_read_at_;
  std::vector<Reading> slow_readings_;
  bool slow_each_tick_ = false;
};

}  // namespace gpuwhy::collect::drm
