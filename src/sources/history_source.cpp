#include "sources/history_source.h"

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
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

}  // namespace

Result<std::string> this_machines_history() {
  const std::string own = os::state_folder();
  if (!own.empty() && holds_segments(history_in(own))) return history_in(own);
  std::string system = history_in(kSystemStateFolder);
  if (holds_segments(system)) return system;
  for (const std::string& folder : {std::string(kSystemStateFolder), system}) {
    if (is_closed_to_us(folder)) return refuse_closed(folder);
  }
  return fail(
      "this machine has no history: there is none in {}{}. 'gpuwhy serve' keeps one while it runs. For the present, "
      "use --for.",
      own.empty() ? "" : history_in(own) + " or ", system);
}

Result<std::unique_ptr<Source>> open_history_source(const std::string& folder, const SourceOptions& options) {
  const std::string history = holds_segments(folder) ? folder : history_in(folder);
  if (!holds_segments(history)) {
    if (is_closed_to_us(folder) || is_closed_to_us(history))
      return refuse_closed(is_closed_to_us(folder) ? folder : history);
    return fail(
        "{} is a folder with no history in it. 'gpuwhy serve' keeps one; or name a recording or a log inside it",
        folder);
  }
  const Selection& selection = options.selection;
  store::HistoryQuery query{fixed_time(selection.since), fixed_time(selection.until), options.detail};
  // A time that is counted from the start needs the start to be read, and the samples on either side of it.
  if (selection.until && selection.until->from_start) query.since.reset();
  const bool is_relative = (selection.since && !query.since) || (selection.until && !query.until);
  if (is_relative) query.detail = store::HistoryDetail::Finest;
  if (options.log.follow) query.follow = os::Follow{options.live.length};
  query.must_have_readings = !query.follow;
  return store::read_history(history, query);
}

}  // namespace gpuwhy::sources
