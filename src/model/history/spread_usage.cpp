#include "model/history/spread_usage.h"

#include <map>
#include <numeric>

#include "model/history/proportional_fit.h"
#include "model/history/sample_part.h"
#include "model/jobs/owner_job.h"

namespace gpuwhy::inline model {
namespace {

constexpr double kIdleWeight = 0.01;    // of a process that runs nothing, beside one that is always busy
constexpr double kLeastSeconds = 1e-3;  // less is left over from the fitting

struct Presence {
  std::string party;
  EntityPtr who;
  double share = 0;
};

// One GPU in one sample, with its MIG instances.
struct Slot {
  const Sample* sample = nullptr;
  Observation* gpu = nullptr;
  double seconds = 0;
  std::optional<double> joules;
  std::vector<const Observation*> devices;  // those that jobs run on: its instances, or else itself
  std::map<std::string, Presence> parties;  // by key_of()
};

std::string key_of(const std::string& party, const EntityPtr& who) {
  if (!who) return party;
  const JobKey job = scheduled_job_of(*who);
  return !job.empty() ? job.text() : who->job.empty() ? who->id : who->job.text();
}

void add_party(Slot& slot, const std::string& party, const EntityPtr& who, double share) {
  if (share > 0) slot.parties.try_emplace(key_of(party, who), Presence{party, who}).first->second.share += share;
}

// The share of the sample in which the driver listed it.
double share_present(const Observation& client, const Sample& sample) {
  Duration longest{};
  for (const Reading& reading : client.readings) longest = std::max(longest, reading.span);
  return longest > 0s ? ratio(to_seconds(longest), to_seconds(sample.span)).value_or(1) : 1;
}

// Nothing if the source does not count processes. The mean of that count is stored rounded, but its lowest is exact.
std::optional<double> fewest_processes(const Observation& device) {
  std::optional<double> fewest;
  for (const Reading& reading : device.readings) {
    if (reading.metric == Metric::ProcessCount && reading.present())
      fewest = std::min(fewest.value_or(reading.value), reading.value);
  }
  return fewest;
}

void add_parties_on(const Observation& device, Slot& slot) {
  std::vector<Presence> users;
  std::vector<EntityPtr> allocations;
  double all = 0;
  double longest = 0;
  for (const Observation& other : slot.sample->observations) {
    if (other.entity->gpu != device.entity->id) continue;
    if (other.entity->kind == EntityKind::Allocation) allocations.push_back(other.entity);
    if (other.entity->kind != EntityKind::Client) continue;
    // A desktop that only sits there is no owner.
    if (other.entity->graphics_only && !at_least(other.value(Metric::ClientUtilization), kIdleWeight)) continue;
    const Observation* process = slot.sample->find(other.entity->process);
    const double present = share_present(other, *slot.sample);
    const double weight = present * (other.value(Metric::ClientUtilization).value_or(0) + kIdleWeight);
    users.push_back(process != nullptr ? Presence{"owner", process->entity, weight} : Presence{"others", {}, weight});
    all += weight;
    longest = std::max(longest, present);
  }
  const auto fewest = fewest_processes(device);
  const double unused = users.empty() ? 1 : fewest == 0.0 ? std::max(1 - longest, kIdleWeight) : 0;
  for (const Presence& user : users) add_party(slot, user.party, user.who, (1 - unused) * user.share / all);
  for (const EntityPtr& allocation : allocations)
    add_party(slot, "owner", allocation, unused / static_cast<double>(allocations.size()));
  if (allocations.empty()) add_party(slot, fewest ? "nobody" : "unknown", nullptr, unused);
}

Slot slot_of(Observation& gpu, const Sample& sample) {
  Slot slot{.sample = &sample, .gpu = &gpu, .seconds = seconds_in(*gpu.summary)};
  if (const auto watts = gpu.value(Metric::Power)) slot.joules = *watts * slot.seconds;
  for (const Observation& other : sample.observations) {
    if (other.summary && other.entity->parent == gpu.entity->id) slot.devices.push_back(&other);
  }
  if (slot.devices.empty()) slot.devices.push_back(&gpu);
  for (const Observation* device : slot.devices) add_parties_on(*device, slot);
  return slot;
}

double share_in(const Slot& slot, State state) {
  double sum = 0;
  for (const Observation* device : slot.devices)
    sum += ratio(device->summary->states[static_cast<size_t>(state)], seconds_in(*device->summary)).value_or(0);
  return sum / static_cast<double>(slot.devices.size());
}

double utilization_in(const Slot& slot) {
  double sum = 0;
  for (const Observation* device : slot.devices) sum += device->value(Metric::Utilization).value_or(0);
  return sum / static_cast<double>(slot.devices.size());
}

// By cause, the share of each slot that the stored findings lost.
using Losses = std::map<std::string, std::vector<double>>;

void add_loss(const KeptFinding& finding, std::span<const Slot> slots, Losses& losses) {
  const double rate = ratio(finding.seconds_lost, to_seconds(finding.end - finding.start)).value_or(0);
  if (rate <= 0) return;
  std::vector<double>& shares = losses.try_emplace(full_name(finding.id, finding.cause), slots.size()).first->second;
  for (size_t i = 0; i < slots.size(); ++i) {
    const Sample& sample = *slots[i].sample;
    const Duration shared = std::min(finding.end, sample.time) - std::max(finding.start, sample.time - sample.span);
    if (shared > 0s) shares[i] += rate * to_seconds(shared) / to_seconds(sample.span);
  }
}

Losses losses_in(std::span<const Slot> slots) {
  Losses losses;
  for (const Slot& slot : slots) {
    for (const Observation* device : slot.devices) {
      for (const KeptFinding& finding : device->summary->findings) add_loss(finding, slots, losses);
    }
  }
  return losses;
}

// Roughly how much of a slot went to a cause. docs/operators/history.md lists the causes.
double share_of_cause(const std::string& cause, const Slot& slot, size_t position, const Losses& losses) {
  const double resting = share_in(slot, State::Idle) + share_in(slot, State::Held);
  if (cause == "free") return resting;
  for (const State state : {State::Idle, State::Held, State::Unknown}) {
    if (cause == name_of(state)) return share_in(slot, state);
  }
  const double busy = utilization_in(slot);
  if (cause == "none") {
    double kept = 1;
    for (const auto& [name, shares] : losses) kept -= shares[position];
    return resting < 1 ? std::max(std::min(busy, kept), kIdleWeight) : 0;
  }
  const auto id = finding_named(cause.substr(0, cause.find('/')));
  const double fitting = (id && info(*id).loses_idle_time ? 1 - busy : busy) + kIdleWeight;
  const auto found = losses.find(cause);
  return found == losses.end() ? fitting : std::min(found->second[position], fitting);
}

double sum_of(const std::vector<double>& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

std::vector<double> guess_for(const UsageShare& usage, std::span<const Slot> slots, const Losses& losses) {
  const std::string key = key_of(usage.party, usage.who);
  std::vector<double> present;
  for (const Slot& slot : slots) {
    const auto found = slot.parties.find(key);
    present.push_back(found == slot.parties.end() ? 0 : found->second.share * slot.seconds);
  }
  if (sum_of(present) <= 0) std::ranges::transform(slots, present.begin(), &Slot::seconds);
  std::vector<double> guess = present;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (guess[i] > 0) guess[i] *= share_of_cause(usage.cause, slots[i], i, losses);
  }
  return sum_of(guess) > 0 ? guess : present;
}

void scale_to(std::vector<double>& values, double total) {
  const double factor = ratio(total, sum_of(values)).value_or(0);
  for (double& value : values) value *= factor;
}

Matrix fit_seconds(const std::vector<UsageShare>& usage, std::span<const Slot> slots) {
  const Losses losses = losses_in(slots);
  Matrix guess;
  std::vector<double> of_shares;
  for (const UsageShare& share : usage) {
    guess.push_back(guess_for(share, slots, losses));
    of_shares.push_back(share.seconds);
  }
  std::vector<double> of_slots(slots.size());
  std::ranges::transform(slots, of_slots.begin(), &Slot::seconds);
  // They differ if the start of the stretch is missing.
  const double total = std::min(sum_of(of_shares), sum_of(of_slots));
  scale_to(of_shares, total);
  scale_to(of_slots, total);
  return fit_to_sums(std::move(guess), of_shares, of_slots);
}

Matrix fit_joules(const std::vector<UsageShare>& usage, std::span<const Slot> slots, Matrix seconds) {
  std::vector<double> of_shares;
  for (size_t i = 0; i < usage.size(); ++i) {
    const double watts = ratio(usage[i].joules, usage[i].seconds).value_or(0);
    for (double& cell : seconds[i]) cell *= watts;
    of_shares.push_back(sum_of(seconds[i]));
  }
  std::vector<double> of_slots;
  for (const Slot& slot : slots) {
    if (!at_least(slot.joules, 1e-9)) return seconds;
    of_slots.push_back(slot.joules.value_or(0));
  }
  scale_to(of_slots, sum_of(of_shares));
  return fit_to_sums(std::move(seconds), of_shares, of_slots);
}

std::vector<UsageShare> usage_with_no_cause(const Slot& slot) {
  std::vector<UsageShare> usage;
  for (const auto& [key, presence] : slot.parties) {
    const double share = presence.share / static_cast<double>(slot.devices.size());
    usage.push_back({presence.party, presence.who, std::string(name_of(State::Unknown)), slot.seconds * share,
                     slot.joules ? std::optional(*slot.joules * share) : std::nullopt});
  }
  return usage;
}

std::vector<std::vector<UsageShare>> usage_by_slot(std::span<const Slot> slots) {
  std::vector<UsageShare> usage;
  for (const Slot& slot : slots) std::ranges::copy(slot.gpu->summary->usage, std::back_inserter(usage));
  std::vector<std::vector<UsageShare>> parts(slots.size());
  if (usage.empty()) {
    std::ranges::transform(slots, parts.begin(), usage_with_no_cause);
    return parts;
  }
  const Matrix seconds = fit_seconds(usage, slots);
  const Matrix joules = fit_joules(usage, slots, seconds);
  for (size_t row = 0; row < usage.size(); ++row) {
    for (size_t column = 0; column < slots.size(); ++column) {
      if (seconds[row][column] < kLeastSeconds) continue;
      UsageShare& part = parts[column].emplace_back(usage[row]);
      part.seconds = seconds[row][column];
      if (part.joules) part.joules = joules[row][column];
    }
  }
  return parts;
}

void spread(std::span<const Slot> slots) {
  if (slots.empty() || (slots.size() == 1 && !slots.front().gpu->summary->usage.empty())) return;
  std::vector<std::vector<UsageShare>> parts = usage_by_slot(slots);
  for (size_t i = 0; i < slots.size(); ++i) {
    Summary summary = *slots[i].gpu->summary;
    summary.usage = std::move(parts[i]);
    slots[i].gpu->summary = std::make_shared<const Summary>(std::move(summary));
  }
}

}  // namespace

bool is_billed(const Observation& device, const Sample& sample) {
  return device.summary && device.summary->kind != Summary::Kind::Scrapes && sample.span > 0s &&
         (device.entity->parent.empty() || sample.find(device.entity->parent) == nullptr);
}

void spread_usage(std::span<Sample> samples) {
  std::map<std::string_view, std::vector<std::pair<Observation*, const Sample*>>> by_gpu;
  for (Sample& sample : samples) {
    for (Observation& device : sample.observations) {
      if (is_billed(device, sample)) by_gpu[device.entity->id].emplace_back(&device, &sample);
    }
  }
  for (const auto& [id, observations] : by_gpu) {
    std::vector<Slot> stretch;
    for (const auto& [gpu, sample] : observations) {
      stretch.push_back(slot_of(*gpu, *sample));
      // A metrics server's owners each have their usage where they end, while others go on.
      if (gpu->summary->kind == Summary::Kind::Stretch && !gpu->summary->usage.empty())
        spread(std::exchange(stretch, {}));
    }
    spread(stretch);
  }
}

}  // namespace gpuwhy::inline model
