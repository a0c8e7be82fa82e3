#include "diagnose/window/gpu_runs.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace gpuwhy::diagnose {
namespace {

template <typename Key>
using Groups = std::map<Key, std::vector<const GpuRun*>>;

template <typename Key>
GpuRuns::List group_of(const Groups<Key>& groups, const Key& key) {
  const auto found = groups.find(key);
  return found == groups.end() ? GpuRuns::List() : GpuRuns::List(found->second);
}

}  // namespace

struct GpuRuns::Indexed {
  std::vector<GpuRun> gpus;
  std::map<std::string_view, const GpuRun*> by_id;
  Groups<JobKey> by_job;
  Groups<std::string_view> by_parent;
};

GpuRuns::GpuRuns(std::vector<GpuRun> gpus) {
  // A GpuRun is large, so each is moved once.
  std::vector<GpuRun*> order;
  order.reserve(gpus.size());
  for (GpuRun& gpu : gpus) order.push_back(&gpu);
  std::ranges::stable_sort(
      order, {}, [](const GpuRun* gpu) { return std::tie(gpu->gpu().host, gpu->gpu().index, gpu->gpu().instance); });
  auto indexed = std::make_shared<Indexed>();
  indexed->gpus.reserve(gpus.size());
  for (GpuRun* next : order) {
    const GpuRun& gpu = indexed->gpus.emplace_back(std::move(*next));
    if (!gpu.gpu().id.empty()) indexed->by_id.emplace(gpu.gpu().id, &gpu);
    if (!gpu.active.job().empty()) indexed->by_job[gpu.active.job()].push_back(&gpu);
    if (!gpu.gpu().parent.empty()) indexed->by_parent[gpu.gpu().parent].push_back(&gpu);
  }
  all_ = indexed->gpus;
  indexed_ = std::move(indexed);
}

const GpuRun* GpuRuns::find(std::string_view gpu_id) const {
  if (!indexed_) return nullptr;
  const auto found = indexed_->by_id.find(gpu_id);
  return found == indexed_->by_id.end() ? nullptr : found->second;
}

GpuRuns::List GpuRuns::of_job(const JobKey& job) const { return indexed_ ? group_of(indexed_->by_job, job) : List(); }

GpuRuns::List GpuRuns::instances_of(std::string_view gpu_id) const {
  return indexed_ ? group_of(indexed_->by_parent, gpu_id) : List();
}

}  // namespace gpuwhy::diagnose
