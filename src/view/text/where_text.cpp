#include "view/text/where_text.h"

#include <map>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/profile/idle_time.h"
#include "model/finding.h"
#include "view/stacks/labels.h"
#include "view/wording/ranks.h"
#include "view/wording/stacks.h"

namespace gpuwhy::view {
namespace {

constexpr size_t kMostRows = 4;
constexpr size_t kMostRankRows = 6;
constexpr size_t kLongestName = 40;
constexpr size_t kMostJobs = 4;
constexpr double kLeastShare = 0.01;
constexpr double kFewestSeconds = 1;

// Left out where the headline says it.
std::string remark_on(const HotSpot& spot, const HotSpot& first) {
  std::vector<std::string> remarks;
  if (spot.role != ThreadRole::Main)
    remarks.emplace_back(spot.role == ThreadRole::Worker ? "in a worker" : "in another thread");
  if (spot.activity != first.activity) remarks.emplace_back(activity_phrase(spot.activity));
  return remarks.empty() ? "" : sprint("({})", join(remarks, ", "));
}

std::vector<Cell> row_of(std::string first, const Frame& frame, const std::string& remark = "") {
  return {{std::move(first)},
          {shortened(place_of(frame), kLongestName), Tone::Strong},
          {shortened(frame.function, kLongestName) + (remark.empty() ? "" : " " + remark)},
          {frame.source, Tone::Faint}};
}

// A line may have no group: history keeps none, and a log may show an error without its rank.
Rows rank_rows(const Finding& finding) {
  Rows rows;
  const auto has_no_group = [&](const HotSpot& spot) {
    return std::ranges::none_of(finding.ranks, [&](const RankGroup& group) {
      return group.stack && group.stack->own_frame() && group.stack->own_frame()->hash == spot.frame->hash;
    });
  };
  for (const HotSpot& spot : finding.where) {
    if (spot.frame && has_no_group(spot))
      rows.push_back(row_of(spot.rank ? ranks_label({*spot.rank}) : "", *spot.frame));
  }
  for (const RankGroup& group : finding.ranks) {
    if (group.stack && group.stack->own_frame())
      rows.push_back(row_of(shortened(name_of_group(group), kLongestName), *group.stack->own_frame()));
  }
  rows.resize(std::min(rows.size(), kMostRankRows));
  return rows;
}

std::string activities_phrase(const Profile& profile) {
  std::vector<std::string> parts;
  for (const diagnose::ActivityTime& time : diagnose::time_by_activity(profile)) {
    const double share = time.seconds / profile.totals().seconds;
    if (share >= kLeastShare) parts.push_back(sprint("{} {}", activity_phrase(time.activity), percent(share)));
  }
  return join(parts, ", ");
}

}  // namespace

Rows where_rows(const Finding& finding) {
  const HotSpots& where = finding.where;
  if (finding.facts.is(Fact::FollowsHang)) return {};  // the hang has shown them
  if (finding.id == FindingId::Hang || finding.id == FindingId::JobFailed) return rank_rows(finding);
  Rows rows;
  for (const HotSpot& spot : std::span(where).first(std::min(where.size(), kMostRows))) {
    if (!rows.empty() && spot.share < kLeastShare) break;
    const Cell share{sprint("{:>4}", percent(spot.share))};
    if (!spot.frame) {
      rows.push_back({share, {std::string(frameless_phrase(spot.activity))}, {}, {}});
      continue;
    }
    rows.push_back(row_of(share.text, *spot.frame, remark_on(spot, where.front())));
  }
  return rows;
}

Rows python_time_rows(const diagnose::Run& run) {
  struct Job {
    std::vector<EntityPtr> gpus;
    Profile profile;
    double all_seconds = 0;  // with stacks, also before the first work and after the last
  };
  std::vector<Job> jobs;
  std::map<JobKey, size_t> positions;
  for (const diagnose::GpuRun& gpu : run.gpus) {
    if (gpu.active.profile.totals().seconds < kFewestSeconds) continue;
    const auto [position, is_new] = positions.try_emplace(gpu.active.job(), jobs.size());
    Job& job = is_new ? jobs.emplace_back() : jobs[position->second];
    job.gpus.push_back(gpu.whole.gpu);
    job.profile.merge(gpu.active.profile.during_work());
    job.all_seconds += gpu.whole.profile.totals().seconds;
  }
  Rows rows;
  for (const Job& job : std::span(jobs).first(std::min(jobs.size(), kMostJobs))) {
    const std::string whose = job.gpus.size() == run.gpus.size() ? "" : gpus_label(job.gpus) + ": ";
    constexpr double kNearlyAll = 0.9;
    const char* when =
        job.profile.totals().seconds < kNearlyAll * job.all_seconds ? " (from the first work to the last)" : "";
    rows.push_back(
        {{rows.empty() ? "Python" : "", Tone::Faint}, {sprint("{}{}{}", whose, activities_phrase(job.profile), when)}});
  }
  return rows;
}

}  // namespace gpuwhy::view
