#include "view/stacks/folded.h"

#include <cmath>
#include <set>

#include "base/safe_text.h"
#include "base/text.h"
#include "view/stacks/labels.h"

namespace gpuwhy::view {
namespace {

// The format has no escapes.
std::string folded_name(std::string_view name) { return replaced(printable(name), ";", ","); }

// No name ends in a number, which flamegraph.pl would take for a second count.
std::string folded_stack(const std::string& root, const diagnose::StackTime& time) {
  std::vector<std::string> names;
  if (!root.empty()) names.push_back(root);
  if (time.role != ThreadRole::Main) names.emplace_back(thread_phrase(time.role));
  for (const FramePtr& frame : time.stack->frames)
    names.push_back(folded_name(sprint("{} ({})", frame->function, place_of(*frame))));
  // The collector has no frame, and the line that set it off is not to blame.
  if (time.stack->frames.empty() || time.activity == Activity::Gc)
    names.emplace_back(frameless_phrase(time.activity, time.state));
  return join(names, ";");
}

std::string root_name(const Entity& process, bool with_host) {
  return folded_name(sprint("{}{}{}", with_host ? process.host + ": " : "",
                            process.rank ? sprint("rank {}: ", *process.rank) : "", process_label(process, 60)));
}

std::string why_no_stacks(const ProfileLog& log, const SourceInfo& source) {
  const bool is_live = source.kind == SourceKind::Live;
  const std::string none = is_live ? "no Python stacks were read." : sprint("{} has no Python stacks.", source.name);
  for (const ProcessProfile* kept : log.processes()) {
    const Profile::Totals& totals = kept->profile.totals();
    if (is_refused(totals.access))
      return none + " " + way_to_get_stacks(totals.access, totals.python_version, kept->process->pid.value_or(0));
  }
  return sprint("{}{} To record them: gpuwhy run -o job.gpuwhy -- python train.py", none,
                is_live ? " No Python process was seen on a GPU." : "");
}

}  // namespace

Result<std::string> folded_stacks(const ProfileLog& log, FoldedTime which, const SourceInfo& source) {
  std::vector<std::pair<const Entity*, std::vector<diagnose::StackTime>>> processes;
  std::set<std::string_view> hosts;
  for (const ProcessProfile* kept : log.processes()) {
    auto times = kept->times();
    if (times.empty()) continue;
    processes.emplace_back(kept->process.get(), std::move(times));
    hosts.insert(kept->process->host);
  }
  if (processes.empty()) return fail("{}", why_no_stacks(log, source));
  std::map<std::string, double> seconds_by_stack;
  for (const auto& [process, times] : processes) {
    const std::string root = processes.size() > 1 ? root_name(*process, hosts.size() > 1) : "";
    for (const diagnose::StackTime& time : times)
      seconds_by_stack[folded_stack(root, time)] += which == FoldedTime::All ? time.seconds : time.idle_seconds;
  }
  std::string text;
  for (const auto& [stack, seconds] : seconds_by_stack) {
    if (const auto milliseconds = std::llround(seconds * 1000); milliseconds > 0)
      text += sprint("{} {}\n", stack, milliseconds);
  }
  return text;
}

}  // namespace gpuwhy::view
