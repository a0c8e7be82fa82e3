#include "collect/gpu_feed.h"

#include <algorithm>

#include "base/text.h"
#include "collect/measured.h"
#include "os/console.h"
#include "os/signals.h"

namespace gpuwhy::collect {
namespace {

// Three GPUs in a row is the driver, not the GPUs.
constexpr int kMostFaultsInARow = 3;
// A sampler in state D cannot be killed, so a wedged driver must not collect them without end.
constexpr size_t kMostStuckSamplers = 4;
constexpr Duration kLongestRetryDelay = 15min;
constexpr Duration kRingLength = 10s;
// To a gpuwhy that runs this one over ssh or srun, that is the sign of life.
constexpr Duration kTellOfSlowAttachEvery = 20s;
// Rates and activity counters need two readings.
constexpr int kAnswersNeeded = 2;

}  // namespace

Result<> GpuFeed::start() {
  auto first = Sampler::spawn(setup_);
  if (!first) return fail(first.error());
  sampler_ = std::move(*first);
  spawned_at_ = setup_.clock.now();
  read_until_ = spawned_at_ - setup_.lookback;
  Time tell_at = spawned_at_ + kCallDeadline;
  // A second even if asked to stop, so that a job that fails at once still gets one reading.
  const Time wait_until = spawned_at_ + 1s;
  while (!listed_ && (!os::stop_requested() || setup_.clock.now() < wait_until) && ensure_sampler()) {
    step(200ms);
    if (listed_ || !sampler_ || setup_.clock.now() < tell_at) continue;
    // A query is not run that way, and says it once.
    tell_at = setup_.focus.everything_else ? setup_.clock.now() + kTellOfSlowAttachEvery : Time::max();
    os::tell(sprint(
        "the GPU driver is not answering. The first connection to it can be slow, so gpuwhy waits up to {:.0f} s.",
        to_seconds(attach_deadline(setup_.sysroot))));
  }
  if (!gpus_.empty() || faults_in_a_row_ > 0) return {};
  if (!listed_) return fail("stopped before the GPU driver answered");
  std::vector<std::string> reasons;
  reasons.reserve(gathered_.events.size());
  for (const Event& event : gathered_.events) reasons.push_back(event.text);
  const bool has_a_gpu = std::ranges::any_of(gathered_.events, is_driver_failure);
  if (!reasons.empty())
    return fail(Error{join(reasons, "\n"), has_a_gpu ? Error::Kind::NoDriver : Error::Kind::Absent});
  return fail(
      Error{"no GPU found: the NVIDIA driver's library libnvidia-ml.so.1 is not installed, no NVIDIA GPU shows on the "
            "PCI bus, and no AMD or Intel GPU has a driver loaded.\n"
            "  To check the driver, devices and permissions: gpuwhy doctor\n"
            "  In a container, start it with the GPUs: docker run --gpus all (or --device /dev/dri for AMD and Intel)\n"
            "  On a cluster, run gpuwhy on a GPU node, in a job that was given a GPU: srun --gpus 1 ...\n"
            "  To try gpuwhy with no GPU: gpuwhy explain demo:input-starved",
            Error::Kind::Absent});
}

void GpuFeed::read(Sample& sample, Duration timeout) {
  const Time give_up = setup_.clock.now() + timeout;
  while (ensure_sampler() && step(give_up - setup_.clock.now())) {
  }
  add_unread_gpus();
  try_the_skipped_gpus();
  Sample gathered = std::exchange(gathered_, {});
  std::ranges::move(gathered.observations, std::back_inserter(sample.observations));
  std::ranges::move(gathered.events, std::back_inserter(sample.events));
}

bool GpuFeed::settled() const {
  if (!sampler_ || setup_.skip.size() >= gpus_.size()) return true;
  if (!listed_) return setup_.clock.now() - spawned_at_ >= kCallDeadline;
  return !sampler_->awaiting_answer() && answers_ >= kAnswersNeeded;
}

bool GpuFeed::ensure_sampler() {
  if (sampler_) return true;
  trial_.reset();
  if (faults_in_a_row_ >= kMostFaultsInARow && retry_at_ && setup_.clock.now() >= *retry_at_) {
    if (Sampler::count_stuck() >= kMostStuckSamplers) return false;
    retry_at_.reset();
    setup_.skip.clear();
    faults_in_a_row_ = 0;
  }
  if (!setup_.skip.empty() && !retry_at_) schedule_retry();
  if (faults_in_a_row_ >= kMostFaultsInARow) return false;
  // The driver's rings still hold the seconds that its predecessor missed.
  setup_.lookback = std::min(setup_.clock.now() - read_until_, kRingLength);
  auto spawned = Sampler::spawn(setup_);
  if (!spawned) {
    gathered_.note("No readings for a while: " + as_sentence(spawned.error().message));
    back_off();
    return false;
  }
  sampler_ = std::move(*spawned);
  spawned_at_ = setup_.clock.now();
  listed_ = false;
  return true;
}

void GpuFeed::start_trial(std::vector<int> skip) {
  trial_.reset();
  if (skip.size() < setup_.skip.size() && Sampler::count_stuck() < kMostStuckSamplers) {
    SamplerSetup setup = setup_;
    setup.lookback = {};
    setup.skip = skip;
    if (auto spawned = Sampler::spawn(setup)) trial_ = {std::move(*spawned), std::move(skip)};
  }
  if (!trial_) schedule_retry();
}

// It never waits, so a GPU that still hangs costs the others nothing.
void GpuFeed::try_the_skipped_gpus() {
  if (sampler_ && !trial_ && retry_at_ && setup_.clock.now() >= *retry_at_) {
    retry_at_.reset();
    if (!setup_.skip.empty()) start_trial({});
  }
  if (!trial_) return;
  Sampler::Answer answer = trial_->sampler->ask(0s);
  auto* sample = std::get_if<Sample>(&answer);
  if (const auto* fault = std::get_if<Sampler::Fault>(&answer)) {
    // Another of the skipped GPUs may have recovered.
    std::vector<int> skip = trial_->skip;
    skip.push_back(fault->call.gpu);
    start_trial(std::ranges::count(setup_.skip, fault->call.gpu) > 0 ? skip : setup_.skip);
  } else if (sample != nullptr && sample->observations.empty()) {
    start_trial(setup_.skip);
  } else if (sample != nullptr && !trial_->inventory) {
    trial_->inventory = std::move(*sample);
  } else if (sample != nullptr) {
    sampler_ = std::move(trial_->sampler);
    setup_.skip = trial_->skip;
    take_inventory(std::move(*trial_->inventory));
    trial_.reset();
    if (!setup_.skip.empty()) schedule_retry();
  }
}

void GpuFeed::schedule_retry() {
  retry_at_ = setup_.clock.now() + std::exchange(retry_delay_, std::min(retry_delay_ * 2, kLongestRetryDelay));
}

// Returns whether there is more to do for this tick.
bool GpuFeed::step(Duration timeout) {
  Sampler::Answer answer = sampler_->ask(timeout);
  if (const auto* fault = std::get_if<Sampler::Fault>(&answer)) {
    take_fault(*fault);
    return true;
  }
  auto* sample = std::get_if<Sample>(&answer);
  if (sample == nullptr) return false;
  if (listed_) {
    take_readings(std::move(*sample));
    return false;
  }
  take_inventory(std::move(*sample));
  return true;
}

void GpuFeed::take_inventory(Sample inventory) {
  listed_ = true;
  for (const Observation& gpu : inventory.observations) {
    EntityPtr& known = gpus_[gpu.entity->index.value_or(0)];
    if (!known || !gpu.entity->uuid.empty()) known = gpu.entity;
  }
  std::ranges::move(inventory.events, std::back_inserter(gathered_.events));
  // The driver has gone since the first attach, as it does during an upgrade.
  if (inventory.observations.empty() && setup_.skip.empty()) back_off();
}

void GpuFeed::take_readings(Sample readings) {
  ++answers_;
  read_until_ = readings.time;
  faults_in_a_row_ = 0;
  for (Observation& observation : readings.observations) {
    if (observation.entity->kind == EntityKind::Gpu) {
      // A GPU that was lost before this sampler attached keeps the identity that an earlier one learned.
      EntityPtr& known = gpus_[observation.entity->index.value_or(0)];
      const bool anonymous = observation.health != Health::Ok && observation.entity->uuid.empty();
      if (!known || (!anonymous && known != observation.entity && *known != *observation.entity))
        known = observation.entity;
      observation.entity = known;
    }
    gathered_.observations.push_back(std::move(observation));
  }
  std::ranges::move(readings.events, std::back_inserter(gathered_.events));
}

void GpuFeed::take_fault(const Sampler::Fault& fault) {
  sampler_.reset();
  const bool stalled = fault.kind == EventKind::DriverStalled;
  Event event{.kind = fault.kind,
              .time = setup_.clock.now() - fault.call.elapsed,
              .code = stalled ? fault.call.elapsed.count() / 1000 : fault.signal,
              .text = fault.call.name};
  if (fault.call.gpu != kNoGpu) {
    EntityPtr& known = gpus_[fault.call.gpu];
    if (!known) {
      Entity gpu{.kind = EntityKind::Gpu, .host = setup_.host, .index = fault.call.gpu};
      gpu.id = gpu_id(gpu);
      known = share(std::move(gpu));
    }
    event.entity = known->id;
    setup_.skip.push_back(fault.call.gpu);
    if (!retry_at_) schedule_retry();
  }
  gathered_.events.push_back(std::move(event));
  const bool nothing_to_skip = stalled && fault.call.gpu == kNoGpu;
  if (++faults_in_a_row_ >= kMostFaultsInARow || nothing_to_skip || Sampler::count_stuck() >= kMostStuckSamplers) {
    back_off();
  }
}

void GpuFeed::back_off() {
  sampler_.reset();
  if (!gpus_.empty() || faults_in_a_row_ > 0) faults_in_a_row_ = kMostFaultsInARow;
  schedule_retry();
}

void GpuFeed::add_unread_gpus() {
  const Time now = setup_.clock.now();
  const bool driver_silent = !sampler_ || (!listed_ && now - spawned_at_ >= kCallDeadline);
  for (const auto& [index, gpu] : gpus_) {
    if (gathered_.find(gpu->id) != nullptr) continue;
    const bool skipped = std::ranges::find(setup_.skip, index) != setup_.skip.end();
    Observation& observation = gathered_.observe(gpu, skipped || driver_silent ? Health::Unresponsive : Health::Ok);
    add_unread(observation, Absence::Stale, now);
  }
}

}  // namespace gpuwhy::collect
