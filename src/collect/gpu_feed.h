#pragma once

#include <map>
#include <memory>
#include <vector>

#include "collect/sampler.h"

namespace gpuwhy::collect {

// GPU readings from whichever sampler is alive. When one stalls or crashes, this reports it, starts another that
// leaves the GPU at fault alone, and tries that GPU again later.
class GpuFeed {
 public:
  explicit GpuFeed(SamplerSetup setup) : setup_(std::move(setup)) {}

  // Waits for the first attach. Fails, with the cause and the cure, if there is no driver or no GPU. A driver that
  // hangs or crashes is no failure: it is reported by the next read().
  Result<> start();

  // Adds an observation for every GPU known, with readings if they come within `timeout`.
  void read(Sample& sample, Duration timeout);

  // Whether it is fair to stop: no call is under way, and the GPUs that can be read have been.
  bool settled() const;

  // The driver did not get as far as listing the GPUs.
  bool has_no_gpu_list() const { return gpus_.empty(); }

 private:
  // A sampler that tries the skipped GPUs beside the one in use, and takes its place only once it has read them.
  struct Trial {
    std::unique_ptr<Sampler> sampler;
    std::vector<int> skip;
    std::optional<Sample> inventory;
  };

  bool ensure_sampler();
  void try_the_skipped_gpus();
  void start_trial(std::vector<int> skip);
  bool step(Duration timeout);
  void take_inventory(Sample inventory);
  void take_readings(Sample readings);
  void take_fault(const Sampler::Fault& fault);
  void schedule_retry();
  void back_off();
  void add_unread_gpus();

  SamplerSetup setup_;
  std::unique_ptr<Sampler> sampler_;
  std::optional<Trial> trial_;
  bool listed_ = false;  // the current sampler has sent its inventory
  Time spawned_at_;
  Time read_until_;
  std::optional<Time> retry_at_;  // of the skipped GPUs, or of the whole driver when there is no sampler
  Duration retry_delay_ = 30s;
  int faults_in_a_row_ = 0;
  int answers_ = 0;
  std::map<int, EntityPtr> gpus_;  // by index
  Sample gathered_;                // since the last read()
};

}  // namespace gpuwhy::collect
