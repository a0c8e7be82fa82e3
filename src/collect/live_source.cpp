#include "collect/live_source.h"

#include <algorithm>

#include "base/text.h"
#include "collect/gpu_feed.h"
#include "collect/host/host_collector.h"
#include "collect/job/progress_file.h"
#include "collect/kernel/kernel_log.h"
#include "collect/pods/pod_allocations.h"
#include "collect/redfish/bmc_reader.h"
#include "collect/simulated_device.h"
#include "os/environment.h"
#include "os/service_signals.h"
#include "os/signals.h"

namespace gpuwhy::collect {
namespace {

// Activity counters refuse two readings that are less than 100 ms apart.
constexpr Duration kShortestActivityTick = 110ms;
constexpr Duration kShortestTick = 10ms;
constexpr Duration kTickWhileWaiting = 250ms;  // for the BMC
constexpr Duration kShortestTimeout = 500ms;
// A tick this much overdue means that we were stopped or the machine slept; that time was not watched.
constexpr Duration kLongestDelay = 5s;
constexpr Duration kClockStepWorthNoting = 1s;

class LiveSource final : public Source {
 public:
  explicit LiveSource(const LiveOptions& options)
      : clock_(options.clock),
        shortest_tick_(options.focus.needs_activity() ? kShortestActivityTick : kShortestTick),
        interval_(std::max(options.interval, shortest_tick_)),
        length_(options.length),
        gpus_({clock_, options.lookback, os::host_name(), options.sysroot, options.focus}) {
    if (options.focus.needs_any({Metric::ProcessCount})) host_.emplace(clock_, os::host_name(), options.sysroot);
  }

  Result<> start(const LiveOptions& options) {
    if (options.reads_progress()) progress_.emplace(options.progress_file, options.progress_from);
    if (!options.simulated_gpu.empty()) {
      // The kubelet, the kernel log and the BMC would tell of real GPUs.
      simulated_.emplace(options.simulated_gpu, os::host_name(), options.sysroot);
      return {};
    }
    for (const SideReaderFactory open : {open_pod_allocations, open_kernel_log}) {
      if (auto reader = open(options, clock_, os::host_name())) side_readers_.push_back(std::move(reader));
    }
    auto started = gpus_.start();
    if (!started) no_driver_ = started.error();
    if (auto opened = options.focus.everything_else ? open_bmc(options.bmc) : Result<>(); !opened) return opened;
    if (!started && bmc_)
      first_notes_.emplace_back("No GPU driver answers here, so only the BMC is read. 'gpuwhy doctor' says why.");
    return bmc_ ? Result<>() : started;
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = progress_ ? progress_->notes() : std::vector<std::string>{};
    if (bmc_ && !bmc_->unfinished_note().empty()) notes.push_back(bmc_->unfinished_note());
    if (simulated_) std::ranges::move(simulated_->notes(), std::back_inserter(notes));
    return notes;
  }

  SourceInfo info() const override {
    return {.kind = SourceKind::Live, .name = "this machine", .simulated = simulated_.has_value()};
  }

  void wind_down() override { winding_down_ = true; }

  Result<std::optional<Sample>> next() override {
    if (previous_ && finished()) return end();
    while (previous_ && !os::stop_requested() && !os::release_requested() && clock_.now() < due_)
      os::sleep_for(due_ - clock_.now());

    Sample sample{clock_.now()};
    if (!previous_) first_ = due_ = sample.time;
    if (!previous_ && no_driver_ && no_driver_->kind == Error::Kind::NoDriver)
      sample.events.push_back(driver_failure(no_driver_->message, sample.time));
    if (previous_) sample.span = sample.time - due_ > kLongestDelay ? interval_ : sample.time - *previous_;
    previous_ = sample.time;
    for (std::string& note : std::exchange(first_notes_, {})) sample.note(std::move(note));
    if (simulated_) {
      simulated_->read(sample, os::wall_time());
    } else if (!no_driver_) {
      gpus_.read(sample, std::clamp<Duration>(interval_ * 9 / 10, kShortestTimeout, 2 * kCallDeadline));
    }
    if (host_) host_->read(sample);
    for (const auto& reader : side_readers_) reader->read(sample);
    if (bmc_) bmc_->read(sample);
    read_job(sample);
    note_clock_step(sample);
    schedule_next_tick();
    return sample;
  }

 private:
  Result<> open_bmc(const BmcOptions& options) {
    const bool wait = options.wait || gpus_.has_no_gpu_list();
    // One look at the GPUs is over before a real BMC has answered, so it is not troubled unless the user asks.
    if (options.url.empty() || (length_ == 0s && !wait && !options.asked_for)) return {};
    auto access = redfish::access_for(options);
    if (access) {
      bmc_.emplace(options, std::move(*access), os::host_name(), wait);
    } else if (options.asked_for || options.wait) {
      return fail(access.error());
    } else if (no_driver_) {
      return fail("{}\nThe BMC is not read: {}", no_driver_->message, as_sentence(access.error().message));
    } else {
      first_notes_.push_back("The BMC is not read: " + as_sentence(access.error().message));
    }
    return {};
  }

  bool time_is_up() const {
    return winding_down_ || (length_ && (*previous_ - first_ >= *length_ || (gpus_.has_no_gpu_list() && !no_driver_)));
  }

  bool finished() const {
    return os::stop_requested() || (time_is_up() && (no_driver_ || gpus_.settled()) && (!bmc_ || bmc_->settled()) &&
                                    std::ranges::all_of(side_readers_, &SideReader::settled));
  }

  Result<std::optional<Sample>> end() const {
    if (!no_driver_ || !bmc_ || bmc_->has_given_readings()) return std::nullopt;
    return fail("{}\n{}", no_driver_->message, bmc_->why_none());
  }

  void read_job(Sample& sample) {
    if (!progress_) return;
    Observation job{job_entity()};
    progress_->read(job, clock_);
    progress_->add_phases(sample);
    if (!job.readings.empty()) sample.observations.push_back(std::move(job));
  }

  // On a fixed grid, so that the time that reading takes does not add up.
  void schedule_next_tick() {
    due_ = std::max(due_ + interval_, *previous_ + interval_ / 2);
    if (length_) due_ = std::min(due_, first_ + *length_);
    if (bmc_ && time_is_up() && !bmc_->settled()) due_ = std::max(due_, *previous_ + kTickWhileWaiting);
    due_ = std::max(due_, *previous_ + shortest_tick_);
  }

  void note_clock_step(Sample& sample) {
    const Duration ahead = os::wall_time() - clock_.now();
    if (std::chrono::abs(ahead - noted_clock_step_) < kClockStepWorthNoting) return;
    noted_clock_step_ = ahead;
    sample.events.push_back({.kind = EventKind::ClockAnchor, .time = sample.time, .code = ahead.count()});
  }

  os::Clock clock_;
  Duration shortest_tick_;
  Duration interval_;
  std::optional<Duration> length_;
  GpuFeed gpus_;  // never started if there is a simulated one
  std::optional<SimulatedDevice> simulated_;
  std::optional<HostCollector> host_;
  std::vector<std::unique_ptr<SideReader>> side_readers_;
  std::optional<redfish::BmcReader> bmc_;
  std::optional<Error> no_driver_;  // why, when the BMC is all there is
  std::vector<std::string> first_notes_;
  std::optional<ProgressFile> progress_;
  Time first_;
  Time due_;
  std::optional<Time> previous_;
  Duration noted_clock_step_{};
  bool winding_down_ = false;
};

}  // namespace

Result<std::unique_ptr<Source>> open_live(const LiveOptions& options) {
  redfish::credentials_from_environment();  // out of it, before a sampler inherits them
  auto source = std::make_unique<LiveSource>(options);
  if (auto started = source->start(options); !started) return fail(started.error());
  return source;
}

}  // namespace gpuwhy::collect
