#include "sources/history_source.h"

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "sources/overlap/joined_histories.h"
#include "store/history/segments.h"

namespace gpuwhy::sources {
namespace {

constexpr const char* kSystemStateFolder = "/var/lib/gpuwhy";

std::string history_in(const std::string& state_folder) { return state_folder + "/history"; }

bool holds_segments(const std::string& folder) {
  return std::ranges::any_of(os::list_folder(folder), store::is_segment_name);
}

bool is_closed_to_us(const std::string& folder) { return os::is_folder(folder) && !os::check_readable(folder); }

tl::unexpected<Error> refuse_closed(const std::string& folder) {
  return fail("{} may not be read by this user. Its owner can let the folder's group read it: chmod g+rx {}", folder,
              folder);
}

std::optional<Time> fixed_time(const std::optional<Moment>& moment) {
  return moment && !moment->from_start ? std::optional(Time{moment->offset}) : std::nullopt;
}

// The state folder, the history or its newest file, whichever this user may not read. Empty if there is none.
std::string closed_part_of(const std::string& state_folder) {
  const std::string history = history_in(state_folder);
  if (!holds_segments(history))
    return is_closed_to_us(state_folder) ? state_folder : is_closed_to_us(history) ? history : "";
  const std::vector<store::Segment> segments = store::list_segments(history);
  if (segments.empty()) return "";
  const std::string newest = history + "/" + std::ranges::max(segments.back().names);
  return !os::check_readable(newest) && os::path_exists(newest) ? history : "";
}

std::optional<Time> last_written_to(const std::string& history) {
  const std::vector<store::Segment> segments = store::list_segments(history);
  return segments.empty() ? std::nullopt : os::last_written(history + "/" + std::ranges::max(segments.back().names));
}

}  // namespace

Result<MachineHistories> this_machines_histories(const std::string& state_dir) {
  MachineHistories found;
  std::vector<std::string> looked_in;
  std::vector<std::string> closed;
  for (const std::string& state_folder : {std::string(kSystemStateFolder), state_dir, os::state_folder()}) {
    const std::string history = history_in(state_folder);
    if (state_folder.empty() || std::ranges::count(looked_in, history) > 0) continue;
    looked_in.push_back(history);
    if (std::string part = closed_part_of(state_folder); !part.empty()) {
      closed.push_back(std::move(part));
    } else if (holds_segments(history)) {
      found.folders.push_back(history);
    }
  }
  if (found.folders.empty() && !closed.empty()) return refuse_closed(closed.front());
  if (found.folders.empty()) {
    return fail(
        "this machine has no history: there is none in {}. 'gpuwhy serve' keeps one while it runs. To watch the "
        "machine now, use --for.",
        join(looked_in, " or "));
  }
  for (const std::string& folder : closed) {
    found.notes.push_back(sprint(
        "The history in {} is left out, since this user may not read it. Run this as root, or as a member of the "
        "folder's group.",
        folder));
  }
  return found;
}

Result<std::unique_ptr<Source>> open_this_machines_histories(const SourceOptions& options) {
  auto found = this_machines_histories(options.state_dir);
  if (!found) return fail(found.error());
  // Waiting for one that nobody writes would hold up the rest.
  const std::string followed = options.log.follow ? std::ranges::max(found->folders, {}, last_written_to) : "";
  std::vector<std::unique_ptr<Source>> histories;
  std::vector<std::string> empty;
  for (const std::string& folder : found->folders) {
    SourceOptions own = options;
    own.log.follow = folder == followed;
    auto history = open_history_source(folder, own);
    if (history) {
      histories.push_back(std::move(*history));
      continue;
    }
    // Only having no readings in that time is passed over.
    own.may_be_empty = true;
    if (!open_history_source(folder, own)) return history;
    empty.push_back(history.error().message);
  }
  if (!histories.empty()) return join_histories(std::move(histories), std::move(found->notes));
  empty.insert(empty.end(), found->notes.begin(), found->notes.end());
  return fail(Error{join(empty, "\n")});
}

std::string history_folder_of(const std::string& folder) {
  return holds_segments(folder) ? folder : history_in(folder);
}

Result<std::unique_ptr<Source>> open_history_source(const std::string& folder, const SourceOptions& options) {
  const std::string history = history_folder_of(folder);
  if (!holds_segments(history)) {
    if (is_closed_to_us(folder) || is_closed_to_us(history))
      return refuse_closed(is_closed_to_us(folder) ? folder : history);
    return fail(
        "{} is a folder with no history in it, no W&B run, no trace and no flight-recorder dump. 'gpuwhy serve' keeps "
        "a history; "
        "or name a "
        "recording or a log inside it",
        folder);
  }
  const Selection& selection = options.selection;
  store::HistoryQuery query{fixed_time(selection.since), fixed_time(selection.until), options.detail};
  // A time that is counted from the start needs the start to be read, and the samples on either side of it.
  if (selection.until && selection.until->from_start) query.since.reset();
  const bool is_relative = (selection.since && !query.since) || (selection.until && !query.until);
  if (is_relative) query.detail = store::HistoryDetail::Finest;
  if (options.log.follow) query.follow = os::Follow{options.live.length};
  query.must_have_readings = !query.follow && !options.may_be_empty;
  query.segments = options.segments;
  return store::read_history(history, query);
}

}  // namespace gpuwhy::sources
