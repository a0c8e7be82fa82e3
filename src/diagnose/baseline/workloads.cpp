#include "diagnose/baseline/workloads.h"

#include "base/text.h"
#include "diagnose/baseline/baseline_spread.h"
#include "diagnose/thresholds.h"
#include "diagnose/window/process_kinds.h"

namespace gpuwhy::diagnose {
namespace {

constexpr double kStartUpShare = 0.2;  // of a stretch
constexpr Duration kGoneAfter = 30s;
// These figures only stand in for throughput, so a small change in them proves nothing.
constexpr double kLeastLoss = 0.15;
constexpr double kTensorInUse = 0.05;

bool is_a_runs_own(std::string_view option) {
  return contains_any(lowercase(option), {"seed", "port", "rank", "rdzv", "out", "log", "save", "resume", "ckpt",
                                          "checkpoint-", "checkpoint_", "run-", "run_", "job", "wandb", "addr"}) ||
         is_one_of(option, {"--lr", "--learning-rate", "--learning_rate", "--name", "-o"});
}

// Five digits in a row are a date, a PID or a job's number.
std::string without_long_numbers(std::string_view word) {
  std::string kept;
  for (size_t at = 0; at < word.size();) {
    const size_t end = std::max(at + 1, std::min(word.find_first_not_of("0123456789", at), word.size()));
    kept += end - at >= 5 ? std::string_view("#") : word.substr(at, end - at);
    at = end;
  }
  return kept;
}

std::optional<double> arithmetic(const Pace& pace) {
  return pace.tensor_active && pace.clock ? std::optional(*pace.tensor_active * *pace.clock) : std::nullopt;
}

}  // namespace

std::string workload_name(const Entity& process) {
  std::vector<std::string> words{process.user + ":"};
  bool skip_value = false;
  for (const std::string_view word : split_words(process.command)) {
    const bool is_option = word.starts_with('-');
    if (std::exchange(skip_value, false) && !is_option) continue;
    if (is_option && is_a_runs_own(word.substr(0, word.find('=')))) {
      skip_value = !contains(word, "=");
      continue;
    }
    words.push_back(contains(word, "/") ? without_long_numbers(word) : std::string(word));
  }
  return join(words, " ");
}

std::vector<Stretch> WorkloadWatch::add(const Window& window, Duration length) {
  std::map<JobKey, std::vector<const GpuWindow*>> by_job;
  for (const GpuWindow& gpu : window.gpus) {
    if (!gpu.job().empty() && !gpu.processes.empty() && !works_on_request(gpu.processes.front()) &&
        !gpu.processes.front().client->graphics_only)
      by_job[gpu.job()].push_back(&gpu);
  }
  std::vector<Stretch> completed;
  for (auto& [id, gpus] : by_job) {
    std::ranges::sort(gpus, {}, [](const GpuWindow* gpu) { return gpu->gpu->index; });
    const GpuWindow& first = *gpus.front();
    Job& job = jobs_[id];
    job.seen = first.end;
    if (!job.first_work && first.work_pattern.worked) job.first_work = first.end;
    if (!job.first_work || to_seconds(first.start - *job.first_work) < kStartUpShare * to_seconds(length)) continue;
    if (job.stretch.gpus.size() != gpus.size()) {
      job = {job.first_work, job.seen};
      job.stretch = {.job = id,
                     .workload = workload_name(*first.processes.front().process),
                     .hardware = sprint("{} x {}", gpus.size(), first.gpu->name),
                     .start = first.start};
      for (const GpuWindow* gpu : gpus) job.stretch.gpus.push_back(gpu->gpu);
    }
    for (const GpuWindow* gpu : gpus) job.metrics.merge(gpu->metrics);
    job.seconds += first.seconds;
    if (job.seconds < to_seconds(length)) continue;
    job.stretch.end = first.end;
    // No work at all is another finding's.
    if (const auto utilization = job.metrics.mean(Metric::Utilization); at_least(utilization, threshold::kNoWork)) {
      job.stretch.pace = {*utilization, job.metrics.mean(Metric::TensorActive), job.metrics.mean(Metric::SmClock)};
      completed.push_back(job.stretch);
    }
    job.stretch.gpus.clear();
  }
  if (!window.gpus.empty())
    std::erase_if(jobs_, [&](const auto& entry) { return window.gpus.front().end - entry.second.seen > kGoneAfter; });
  return completed;
}

std::optional<Slowdown> slowdown_of(const Pace& pace, std::span<const Pace> earlier) {
  std::vector<double> busy;
  std::vector<double> tensor;
  std::vector<double> rates;
  for (const Pace& past : earlier) {
    busy.push_back(past.utilization);
    if (!arithmetic(past)) continue;
    tensor.push_back(*past.tensor_active);
    rates.push_back(*arithmetic(past));
  }
  // Tensor activity times the clock is in proportion to the arithmetic done. It also sees ranks that spin.
  const bool by_tensor =
      arithmetic(pace) && rates.size() >= threshold::kFewestBaselineRuns && at_least(median(tensor), kTensorInUse);
  const std::vector<double>& history = by_tensor ? rates : busy;
  if (history.size() < threshold::kFewestBaselineRuns) return std::nullopt;
  const double usual = *median(history);
  const double now = by_tensor ? *arithmetic(pace) : pace.utilization;
  if (usual - now <= std::max(baseline_tolerance(history), kLeastLoss * usual)) return std::nullopt;
  return Slowdown{.by_tensor_rate = by_tensor,
                  .speed_ratio = now / usual,
                  .activity = by_tensor ? *pace.tensor_active : now,
                  .usual_activity = by_tensor ? *median(tensor) : usual,
                  .earlier_stretches = history.size()};
}

}  // namespace gpuwhy::diagnose
