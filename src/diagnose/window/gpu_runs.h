#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "diagnose/window/gpu_run.h"

namespace gpuwhy::diagnose {

// The GPUs of a run, by host and index, each followed by its MIG instances. They never change, so copies share them,
// and looking one up takes no pass over the others.
class GpuRuns {
 public:
  using List = std::span<const GpuRun* const>;

  GpuRuns() = default;
  explicit GpuRuns(std::vector<GpuRun> gpus);

  auto begin() const { return all_.begin(); }
  auto end() const { return all_.end(); }
  size_t size() const { return all_.size(); }
  bool empty() const { return all_.empty(); }
  const GpuRun& front() const { return all_.front(); }
  const GpuRun& back() const { return all_.back(); }
  const GpuRun& operator[](size_t position) const { return all_[position]; }

  // Null if there is none with that id.
  const GpuRun* find(std::string_view gpu_id) const;

  // None for the empty key.
  List of_job(const JobKey& job) const;

  List instances_of(std::string_view gpu_id) const;

 private:
  struct Indexed;

  std::shared_ptr<const Indexed> indexed_;
  std::span<const GpuRun> all_;
};

}  // namespace gpuwhy::diagnose
