#include "diagnose/profile/idle_time.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace gpuwhy::diagnose {
namespace {

constexpr double kTrainingShare = 0.20;  // of the GPU's work; with less outside of them, the evaluations are the job
constexpr double kFewestWorkerSeconds = 0.1;

// One evaluation, or a function of that name that every step calls, is told as whatever it does.
bool validates_now_and_then(const Profile& profile) {
  double work = 0;
  double training = 0;
  for (const Profile::Entry& entry : profile.entries()) {
    const double busy = entry.drives_the_gpu() ? entry.seconds - entry.paused_seconds - entry.partial_idle_seconds : 0;
    work += busy;
    if (!entry.stack->validates) training += busy;
  }
  return profile.totals().validations >= 2 && training >= kTrainingShare * work && work > 0;
}

// Within a partly busy reading, nothing shows when the GPU was idle. So the idle time goes first to what launches no
// kernels, and last to waiting for them. Own code that has let go of the GIL may be waiting for them too.
double odds_by_activity(const Profile::Entry& entry) {
  using enum Activity;
  const Activity activity = activity_of(*entry.stack, entry.state);
  if (activity == GpuWait) return 0.001;
  if (activity == ForwardBackward || activity == Optimizer || activity == Collective) return 1;
  if (activity != OwnCode) return 1000;
  if (entry.state == ThreadState::Python) return 150;
  // With no text, even .item() would not show.
  return entry.stack->frames.empty() || entry.stack->own_frame()->source.empty() ? 2 : 15;
}

// The partly busy time of some entries together.
struct Partial {
  double seconds = 0;
  double idle = 0;
  double timed = 0;
  double early = 0;

  void add(const Profile::Entry& entry) {
    seconds += entry.partial_seconds;
    idle += entry.partial_idle_seconds;
    timed += entry.timed_seconds;
    early += entry.early_seconds;
  }
};

// A line that falls in the idler readings, or soon after a wait for the GPU, is the likelier cause. Readings and
// sampling blur both, and the powers undo the blur. Where all lines are alike they change nothing.
double odds_by_timing(const Partial& line, const Partial& all) {
  constexpr double kDoubt = 0.1;  // seconds of samples like everyone's, so that a handful proves little
  if (line.idle <= 0) return 0;
  const double by_readings = std::pow(line.idle / line.seconds / (all.idle / all.seconds), 8);
  if (all.early <= 0 || all.early >= all.timed) return by_readings;
  const double usual = all.early / all.timed;
  const double early = (line.early + kDoubt * usual) / (line.timed + kDoubt);
  return by_readings * std::pow(early / (1 - early) / (usual / (1 - usual)), 3);
}

// Each entry's idle share of its partial time. The odds are scaled alike until the idle time adds up.
std::vector<double> partial_idle_shares(const std::vector<const Profile::Entry*>& entries) {
  const auto line_of = [](const Profile::Entry& entry) {
    const FramePtr own = entry.stack->own_frame();
    return std::pair(own ? own->hash : 0, activity_of(*entry.stack, entry.state));
  };
  Partial all;
  std::map<std::pair<uint64_t, Activity>, Partial> lines;
  for (const Profile::Entry* entry : entries) {
    all.add(*entry);
    lines[line_of(*entry)].add(*entry);
  }
  std::vector<double> shares(entries.size());
  if (all.idle <= 0) return shares;
  std::vector<double> odds;
  odds.reserve(entries.size());
  for (const Profile::Entry* entry : entries)
    odds.push_back(odds_by_activity(*entry) * odds_by_timing(lines[line_of(*entry)], all));
  double low = -50;  // the scale's logarithm
  double high = 50;
  for (int halving = 0; halving < 32; ++halving) {
    const double scale = std::exp((low + high) / 2);
    double given = 0;
    for (size_t i = 0; i < entries.size(); ++i) {
      shares[i] = scale * odds[i] / (1 + scale * odds[i]);
      given += shares[i] * entries[i]->partial_seconds;
    }
    (given > all.idle ? high : low) = (low + high) / 2;
  }
  return shares;
}

bool waits_for_workers(const StackTime& time) {
  return time.activity == Activity::Data && time.step == Step::WaitForWorkers;
}

// A worker that is ahead waits in the loader's own loop.
bool is_a_worker_at_work(const Profile::Entry& entry) {
  const FramePtr own = entry.stack->own_frame();
  return entry.role == ThreadRole::Worker && own &&
         (entry.stack->step == Step::Fetch || own->origin >= Origin::Package);
}

}  // namespace

std::vector<StackTime> time_by_stack(const Profile& profile) {
  std::vector<const Profile::Entry*> entries;
  for (const Profile::Entry& entry : profile.entries()) {
    if (entry.drives_the_gpu()) entries.push_back(&entry);
  }
  const std::vector<double> shares = partial_idle_shares(entries);
  const bool validates = validates_now_and_then(profile);
  std::vector<StackTime> times;
  times.reserve(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    const Profile::Entry& entry = *entries[i];
    const Activity activity = activity_of(*entry.stack, entry.state);
    times.push_back(
        {entry.stack, entry.role, entry.state,
         validates && entry.stack->validates && activity != Activity::Checkpoint ? Activity::Validation : activity,
         step_of(*entry.stack, entry.state), entry.seconds, entry.paused_seconds + shares[i] * entry.partial_seconds});
  }
  return times;
}

std::vector<StackTime> time_by_stack_with_workers(const Profile& profile) {
  std::vector<StackTime> times = time_by_stack(profile);
  double sampled = 0;
  double at_work = 0;
  for (const Profile::Entry& entry : profile.entries()) {
    if (entry.role == ThreadRole::Worker) sampled += entry.seconds;
    if (is_a_worker_at_work(entry)) at_work += entry.seconds;
  }
  // Batches are taken in order, so one slow worker of four is enough to hold up the loop.
  if (at_work < std::max(kFewestWorkerSeconds, sampled / 5)) return times;
  StackTime wait;
  for (const StackTime& time : times) {
    if (!waits_for_workers(time)) continue;
    wait.seconds += time.seconds;
    wait.idle_seconds += time.idle_seconds;
  }
  std::erase_if(times, waits_for_workers);
  for (const Profile::Entry& entry : profile.entries()) {
    if (!is_a_worker_at_work(entry)) continue;
    const double part = entry.seconds / at_work;
    times.push_back({entry.stack, entry.role, entry.state, Activity::Data, Step::WaitForWorkers, part * wait.seconds,
                     part * wait.idle_seconds});
  }
  return times;
}

std::vector<StackTime> time_in_pauses(const Profile& profile) {
  std::vector<Profile::Entry> entries(profile.entries().begin(), profile.entries().end());
  for (Profile::Entry& entry : entries) entry.partial_seconds = entry.partial_idle_seconds = 0;
  return time_by_stack_with_workers({std::move(entries), profile.totals()});
}

std::vector<ActivityTime> time_by_activity(const Profile& profile) {
  std::vector<ActivityTime> totals(static_cast<size_t>(Activity::Count));
  for (const StackTime& time : time_by_stack(profile)) {
    ActivityTime& total = totals[static_cast<size_t>(time.activity)];
    total = {time.activity, total.seconds + time.seconds, total.idle_seconds + time.idle_seconds};
  }
  std::erase_if(totals, [](const ActivityTime& total) { return total.seconds <= 0; });
  std::ranges::stable_sort(totals, std::greater{}, &ActivityTime::seconds);
  return totals;
}

}  // namespace gpuwhy::diagnose
