#include "diagnose/account/usage.h"

#include <tuple>

#include "base/units.h"
#include "diagnose/account/causes.h"
#include "model/jobs/owner_job.h"

namespace gpuwhy::diagnose {
namespace {

// As history's segments, so that a recording and a history of the same time come out alike.
constexpr Duration kUsualStretch = 10min;
constexpr Duration kLongestStretch = 1h;
constexpr size_t kFewestSamples = 300;

std::string job_name(const Entity& who) {
  const JobKey job = scheduled_job_of(who);
  return job.empty() ? process_label(who, 60) : job.text();
}

std::string name_on(UsageAxis axis, const Entity& gpu, const UsageShare& share) {
  if (axis == UsageAxis::Cause) return share.cause;
  if (axis == UsageAxis::Gpu)
    return gpu.host.empty() || !gpu.detail("machine").empty() ? gpu_label(gpu) : gpu.host + " " + gpu_label(gpu);
  if (!share.who) return "";
  const Owner& owner = share.who->belongs_to;
  if (axis == UsageAxis::User) return share.who->user;
  if (axis == UsageAxis::Job) return job_name(*share.who);
  if (axis == UsageAxis::Namespace) return owner.pod_namespace;
  return owner.pod.empty() ? owner.pod_uid : owner.pod_namespace + "/" + owner.pod;
}

// The ranks of a job have different names, and two GPUs may have had the same index.
std::string key_on(UsageAxis axis, const Entity& gpu, const UsageShare& share) {
  if (axis == UsageAxis::Gpu) return gpu.id;
  const bool is_named_by_a_process = axis == UsageAxis::Job && share.who && scheduled_job_of(*share.who).empty();
  return is_named_by_a_process ? owner_key(*share.who) : name_on(axis, gpu, share);
}

}  // namespace

std::string_view name_of(UsageAxis axis) {
  constexpr std::array kNames{"user", "job", "pod", "namespace", "gpu", "cause"};
  static_assert(kNames.size() == static_cast<size_t>(UsageAxis::Count));
  return kNames[static_cast<size_t>(axis)];
}

void UsageAmount::add(const UsageAmount& other) {
  seconds += other.seconds;
  lost_seconds += other.lost_seconds;
  if (other.joules) joules = joules.value_or(0) + *other.joules;
  cost += other.cost;
}

UsageMeter::UsageMeter(std::vector<UsageAxis> axes, Prices prices, OwnerFilter filter)
    : prices_(std::move(prices)), filter_(std::move(filter)), usage_{std::move(axes)} {}

void UsageMeter::add(const Sample& sample, TimeBase time_base) {
  const Time start = sample.time - sample.span;
  usage_.end = usage_.start ? std::max(usage_.end, sample.time) : sample.time;
  usage_.start = std::min(usage_.start.value_or(start), start);
  usage_.seconds += to_seconds(sample.span);
  if (!is_summary(sample)) {
    add_detail(sample, time_base);
    return;
  }
  // Of merged machines, some may have a summary and others detail.
  bool has_detail = false;
  for (const Observation& gpu : sample.observations) {
    has_detail = has_detail || (is_device(*gpu.entity) && !gpu.summary);
    if (!gpu.summary) continue;
    read_summaries_ = read_summaries_ || gpu.summary->kind == Summary::Kind::Stretch;
    for (const UsageShare& share : gpu.summary->usage) count(*gpu.entity, share);
  }
  if (!has_detail) return;
  Sample detail = sample;
  std::erase_if(detail.observations, [](const Observation& any) { return any.summary != nullptr; });
  add_detail(detail, time_base);
}

void UsageMeter::add_detail(const Sample& sample, TimeBase time_base) {
  const Time start = sample.time - sample.span;
  const bool is_long_enough =
      stretch_length_ >= kLongestStretch || (stretch_length_ >= kUsualStretch && stretch_samples_ >= kFewestSamples);
  if (is_long_enough || std::chrono::abs(start - stretch_end_) >= kUsualStretch) end_stretch();
  if (!stretch_) stretch_ = std::make_unique<StretchAnalyzer>(time_base);
  stretch_->add(sample);
  stretch_length_ += sample.span;
  stretch_end_ = sample.time;
  ++stretch_samples_;
}

void UsageMeter::end_stretch() {
  if (!stretch_) return;
  for (const auto& [id, result] : stretch_->finish()) {
    for (const UsageShare& share : result.usage) count(*result.gpu, share);
  }
  stretch_.reset();
  stretch_length_ = {};
  stretch_samples_ = 0;
}

std::optional<double> UsageMeter::price_for(const Entity& gpu) {
  const auto [known, is_new] = prices_by_name_.try_emplace(gpu.name);
  if (is_new && gpu.kind == EntityKind::Gpu) known->second = price_of(gpu, prices_);
  return known->second;
}

void UsageMeter::count(const Entity& gpu, const UsageShare& share) {
  if (share.seconds <= 0 || (filter_ && (!share.who || !filter_(*share.who)))) return;
  const bool is_lost = share.cause != kNoLoss && share.cause != kFree && share.cause != kUnknownCause;
  const UsageAmount amount{share.seconds, is_lost ? share.seconds : 0, share.joules,
                           price_for(gpu).value_or(0) * share.seconds / 3600};
  usage_.total.add(amount);
  if (!share.joules) seconds_without_energy_ += share.seconds;

  std::vector<std::string> key;
  key.reserve(usage_.axes.size());
  for (const UsageAxis axis : usage_.axes)
    key.push_back((is_about_the_owner(axis) ? share.party + " " : "") + key_on(axis, gpu, share));
  const auto [row, is_new] = rows_.try_emplace(std::move(key));
  row->second.amount.add(amount);
  if (!is_new) return;
  if (std::ranges::any_of(usage_.axes, is_about_the_owner)) row->second.party = share.party;
  for (const UsageAxis axis : usage_.axes) row->second.names.push_back(name_on(axis, gpu, share));
}

void UsageMeter::add_notes() {
  std::vector<std::string>& notes = usage_.notes;
  if (read_summaries_)
    notes.emplace_back(
        "Older parts of the history were read from their summaries. Their findings were made earlier, from the full "
        "readings.");
  if (const double gaps = to_seconds(usage_.end - usage_.start.value_or(usage_.end)) - usage_.seconds; gaps >= 60)
    notes.push_back(sprint("There are no readings for {} of this time, which is not counted.", human_duration(gaps)));
  if (usage_.total.joules && seconds_without_energy_ >= 1)
    notes.push_back(
        sprint("The energy leaves out {} of GPU time with no power reading.", human_duration(seconds_without_energy_)));
  if (!prices_.every_gpu && prices_.by_name.empty()) return;
  const auto unpriced = std::ranges::find_if(prices_by_name_, [](const auto& entry) { return !entry.second; });
  if (unpriced == prices_by_name_.end()) {
    usage_.currency = prices_.currency;
  } else {
    notes.push_back(sprint("There are no costs, since {} has no price. Add one to the configuration, or pass --price.",
                           unpriced->first.empty() ? "a GPU with no name" : "'" + unpriced->first + "'"));
  }
}

Usage UsageMeter::finish() {
  end_stretch();
  add_notes();
  std::map<std::string_view, double> groups;
  for (const auto& [key, row] : rows_) groups[key.front()] += row.amount.seconds;
  std::vector<std::tuple<double, std::string_view, double, UsageRow*>> order;
  order.reserve(rows_.size());
  for (auto& [key, row] : rows_) order.emplace_back(-groups[key.front()], key.front(), -row.amount.seconds, &row);
  std::ranges::stable_sort(order, {},
                           [](const auto& entry) { return std::tie(get<0>(entry), get<1>(entry), get<2>(entry)); });
  for (const auto& entry : order) usage_.rows.push_back(std::move(*get<UsageRow*>(entry)));
  return std::move(usage_);
}

}  // namespace gpuwhy::diagnose
