#include "view/report/flames_json.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/safe_text.h"
#include "base/units.h"
#include "model/finding.h"
#include "view/stacks/labels.h"

namespace gpuwhy::view {
namespace {

using diagnose::StackTime;

constexpr size_t kMostFlames = 8;
constexpr size_t kMostDistinctFrames = 4000;  // this and the next are for all the graphs together
constexpr size_t kMostFrameUses = 60'000;
constexpr size_t kLongestFrameText = 160;
constexpr double kLeastIdleSeconds = 0.05;     // of a job; a few samples
constexpr double kLeastStackSeconds = 0.0005;  // the idle time's share-out leaves a trace on every stack

struct JobStacks {
  std::vector<const ProcessProfile*> processes;
  StackTimes times;
  double seconds = 0;
  double idle_seconds = 0;
};

// The most idle first.
std::vector<JobStacks> idle_jobs(const ProfileLog& log) {
  std::map<std::string, JobStacks> by_key;
  for (const ProcessProfile* kept : log.processes()) {
    const std::vector<StackTime> times = kept->times();
    if (times.empty()) continue;
    const Entity& process = *kept->process;
    JobStacks& job = by_key[process.job.empty() ? process.host + "/" + process.id : process.job.text()];
    job.processes.push_back(kept);
    for (const StackTime& time : times) {
      job.times.add(time);
      job.seconds += time.seconds;
      job.idle_seconds += time.idle_seconds;
    }
  }
  std::vector<JobStacks> jobs;
  for (auto& [key, job] : by_key) {
    if (job.idle_seconds >= kLeastIdleSeconds) jobs.push_back(std::move(job));
  }
  std::ranges::stable_sort(jobs, std::greater{}, &JobStacks::idle_seconds);
  return jobs;
}

std::string job_title(const JobStacks& job) {
  std::map<std::string, EntityPtr> by_id;
  for (const ProcessProfile* kept : job.processes) by_id.insert(kept->gpus.begin(), kept->gpus.end());
  std::vector<EntityPtr> gpus;
  gpus.reserve(by_id.size());
  for (const auto& [id, gpu] : by_id) gpus.push_back(gpu);
  std::ranges::stable_sort(gpus, {}, [](const EntityPtr& gpu) { return std::tie(gpu->host, gpu->index); });
  const size_t others = job.processes.size() - 1;
  return sprint("{} · {}{}", shortened(gpus_label(gpus), kLongestFrameText),
                process_label(*job.processes.front()->process, 60), others > 0 ? sprint(" and {} more", others) : "");
}

std::string job_meaning(const JobStacks& job) {
  const bool drives_several =
      std::ranges::any_of(job.processes, [](const ProcessProfile* kept) { return kept->gpus.size() > 1; });
  return sprint("Idle for {} of the {} sampled ({}){}.{}", human_duration(job.idle_seconds),
                human_duration(job.seconds), percent(job.idle_seconds / job.seconds),
                job.processes.size() > 1 ? sprint(", added up over {} processes", job.processes.size()) : "",
                drives_several ? " A process with several GPUs has the mean of their idle time." : "");
}

// The end of a path says the most.
std::string end_of_path(const std::string& path) {
  const size_t count = character_count(path);
  if (count <= kLongestFrameText) return path;
  return "..." + path.substr(first_characters(path, count - kLongestFrameText).size());
}

// Each distinct frame once, for stacks to refer to.
class FrameTable {
 public:
  FrameTable(size_t graphs, Origin nearest)
      : frames_left_(kMostDistinctFrames / graphs), uses_left_(kMostFrameUses / graphs), nearest_(nearest) {}

  bool has_room_for(const Stack& stack) const {
    if (stack.frames.size() > uses_left_) return false;
    std::set<uint64_t> added;
    for (const FramePtr& frame : stack.frames) {
      if (!positions_.contains(frame->hash)) added.insert(frame->hash);
    }
    return added.size() <= frames_left_;
  }

  // Returns its frames' positions.
  Json add(const Stack& stack) {
    uses_left_ -= stack.frames.size();
    return Json::array(stack.frames, [this](const FramePtr& frame) { return position_of(*frame); });
  }

  Json take() { return std::move(frames_); }

 private:
  size_t position_of(const Frame& frame) {
    const auto [position, is_new] = positions_.try_emplace(frame.hash, positions_.size());
    if (!is_new) return position->second;
    --frames_left_;
    const bool is_own = is_own_code(frame, nearest_);
    frames_.push(Json::object(
        {{"function", shortened(frame.function, kLongestFrameText)},
         {"place", end_of_path(printable(place_of(frame)))},
         {"file", frame.origin == Origin::Own ? Json(end_of_path(printable(frame.file))) : Json::omitted()},
         {"line", frame.line > 0 ? Json(frame.line) : Json::omitted()},
         {"source", frame.source.empty() ? Json::omitted() : Json(shortened(frame.source, kLongestFrameText))},
         {"own", is_own ? Json(true) : Json::omitted()},
         {"begins", frame.rule != nullptr ? Json(name_of(frame.rule->activity)) : Json::omitted()}}));
    return position->second;
  }

  size_t frames_left_;
  size_t uses_left_;
  Origin nearest_;
  std::unordered_map<uint64_t, size_t> positions_;
  Json frames_ = Json::array();
};

Origin highest_origin(const std::vector<StackTime>& times) {
  Origin highest{};
  for (const StackTime& time : times) {
    if (const FramePtr own = time.stack->own_frame()) highest = std::max(highest, own->origin);
  }
  return highest;
}

// The largest stacks stay whole. The others lose frames until they fit, and no time.
Json flame_json(const JobStacks& job, size_t graphs) {
  std::vector<StackTime> times = job.times.all();
  std::ranges::stable_sort(times, std::greater{}, &StackTime::idle_seconds);
  FrameTable table(graphs, highest_origin(times));
  Json stacks = Json::array();
  const auto add = [&](const StackTime& time, Json frames, std::string_view label) {
    stacks.push(Json::object({{"thread", thread_phrase(time.role)},
                              {"frames", std::move(frames)},
                              {"label", label.empty() ? Json::omitted() : Json(label)},
                              {"activity", name_of(time.activity)},
                              {"seconds", Json::rounded(time.idle_seconds, 4)}}));
  };
  StackTimes frameless;
  for (StackTime& time : times) {
    const bool is_trace = time.idle_seconds < kLeastStackSeconds;
    while (!time.stack->frames.empty() && (is_trace || !table.has_room_for(*time.stack)))
      time.stack = coarser(*time.stack);
    time.stack->frames.empty() ? frameless.add(time) : add(time, table.add(*time.stack), "");
  }
  for (const StackTime& time : frameless.all()) {
    if (time.idle_seconds >= kLeastStackSeconds) add(time, Json::array(), frameless_phrase(time.activity, time.state));
  }
  return Json::object({{"title", job_title(job)},
                       {"meaning", job_meaning(job)},
                       {"frames", table.take()},
                       {"stacks", std::move(stacks)}});
}

}  // namespace

Json flames_json(const ProfileLog& log) {
  std::vector<JobStacks> jobs = idle_jobs(log);
  if (jobs.empty()) return Json::omitted();
  const bool is_complete = log.is_complete() && jobs.size() <= kMostFlames;
  jobs.resize(std::min(jobs.size(), kMostFlames));
  return Json::object(
      {{"graphs", Json::array(jobs, [&](const JobStacks& job) { return flame_json(job, jobs.size()); })},
       {"complete", is_complete}});
}

}  // namespace gpuwhy::view
