#include "collect/job/step_throughput.h"

#include <fcntl.h>

#include <algorithm>

#include "collect/job/progress_file.h"
#include "os/environment.h"

namespace gpuwhy::collect {
namespace {

constexpr std::string_view kMark = "# gpuwhy run reads this file\n";

class NodeProgress final : public WrappedSource {
 public:
  NodeProgress(std::unique_ptr<Source> source, std::string path, const os::Clock& clock)
      : WrappedSource(std::move(source)), path_(std::move(path)), clock_(clock) {}

  Result<std::optional<Sample>> next() override {
    auto sample = WrappedSource::next();
    if (!sample || !*sample) return sample;
    if (!is_settled_ && os::file_size(path_) > 0) {
      is_settled_ = true;
      if (!os::read_file(path_, kMark.size()).value_or("").starts_with(kMark)) file_.emplace(path_, 0);
    }
    if (!file_) return sample;
    Observation job{job_entity()};
    file_->read(job, clock_);
    file_->add_phases(**sample);
    if (!job.readings.empty()) (*sample)->observations.push_back(std::move(job));
    return sample;
  }

 private:
  std::string path_;
  os::Clock clock_;
  bool is_settled_ = false;
  std::optional<ProgressFile> file_;
};

// One counter, summed over the files.
class Total {
 public:
  void add(const std::string& file, const Reading& reading) {
    // A rate begins at the first report, so what a latecomer has done before its own first must not count in it.
    const auto [last, is_new] = last_.try_emplace(file, has_been_read_ ? reading.value : 0);
    if (reading.value > last->second || (is_new && !has_been_read_)) {
      sum_ += reading.value - last->second;
      time_ = std::max(reading.time, time_ + 1ms);
    }
    last->second = reading.value;
  }

  void read(Metric metric, Observation& job) {
    has_been_read_ = true;
    job.add(metric, sum_, time_);
  }

 private:
  std::map<std::string, double> last_;
  double sum_ = 0;
  Time time_;
  bool has_been_read_ = false;
};

class StepThroughput final : public WrappedSource {
 public:
  StepThroughput(std::unique_ptr<Source> nodes, const LiveOptions& options)
      : WrappedSource(std::move(nodes)), clock_(options.clock) {
    if (options.reads_progress()) file_.emplace(options.progress_file, options.progress_from);
  }

  Result<std::optional<Sample>> next() override {
    auto sample = WrappedSource::next();
    if (!sample || !*sample) return sample;
    std::vector<Observation>& observations = (*sample)->observations;
    Observation job{job_entity()};
    if (file_) {
      sum_progress(observations, job);
      file_->add_phases(**sample);
    }
    std::erase_if(observations, [](const Observation& any) { return any.entity->kind == EntityKind::Job; });
    if (!job.readings.empty()) observations.push_back(std::move(job));
    return sample;
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = WrappedSource::notes();
    if (file_) std::ranges::move(file_->notes(), std::back_inserter(notes));
    return notes;
  }

 private:
  void sum_progress(const std::vector<Observation>& observations, Observation& job) {
    Observation own{job_entity()};
    file_->read(own, clock_);
    for (const Reading& reading : own.readings) totals_[reading.metric].add("", reading);
    for (const Observation& node : observations) {
      if (node.entity->kind != EntityKind::Job) continue;
      for (const Reading& reading : node.readings) totals_[reading.metric].add(node.entity->id, reading);
    }
    for (auto& [metric, total] : totals_) total.read(metric, job);
  }

  os::Clock clock_;
  std::optional<ProgressFile> file_;
  std::map<Metric, Total> totals_;
};

}  // namespace

bool mark_as_read_by_run(const std::string& path) {
  const os::UniqueFd file(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  return file && os::write_all(file.get(), kMark);
}

std::unique_ptr<Source> with_node_progress(std::unique_ptr<Source> source, const os::Clock& clock) {
  std::string path(os::environment_variable(kNodeProgressVariable));
  if (path.empty()) return source;
  return std::make_unique<NodeProgress>(std::move(source), std::move(path), clock);
}

std::unique_ptr<Source> with_step_throughput(std::unique_ptr<Source> nodes, const LiveOptions& options) {
  return std::make_unique<StepThroughput>(std::move(nodes), options);
}

}  // namespace gpuwhy::collect
