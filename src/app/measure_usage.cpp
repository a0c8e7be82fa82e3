#include "app/measure_usage.h"

#include "app/consume.h"
#include "os/file.h"
#include "os/signals.h"
#include "sources/history_source.h"
#include "store/history/segments.h"

namespace gpuwhy::app {
namespace {

// Merging would put several machines' histories on one timeline at the pace of their summaries. Sums need no timeline.
std::vector<sources::SourceOptions> parts_of(const sources::SourceOptions& options) {
  const std::vector<std::string> paths = options.paths();
  if (options.log.follow || !std::ranges::all_of(paths, os::is_folder)) return {options};
  std::vector<sources::SourceOptions> parts;
  for (const std::string& path : paths) {
    sources::SourceOptions& part = parts.emplace_back(options);
    part.source = path;
    part.more_sources.clear();
  }
  return parts;
}

}  // namespace

Result<MeasuredUsage> measure_usage(sources::SourceOptions options, const std::vector<diagnose::UsageAxis>& axes,
                                    const diagnose::Prices& prices) {
  if (options.is_live() && !options.live.length) {
    const auto history = sources::this_machines_history();
    if (!history) return fail(history.error());
    options.source = *history;
  }
  options.detail = store::HistoryDetail::Usage;

  // Owners are chosen after the split, so that each has the same share as in the whole.
  const sources::Selection chosen = options.selection;
  options.selection = {.gpus = chosen.gpus, .since = chosen.since, .until = chosen.until, .hosts = chosen.hosts};
  diagnose::UsageMeter::OwnerFilter filter;
  if (sources::chooses_owners(chosen))
    filter = [&](const Entity& who) { return sources::is_selected_owner(who, chosen); };

  diagnose::UsageMeter meter(axes, prices, filter);
  SourceInfo info;
  std::vector<std::string> notes;
  for (const sources::SourceOptions& part : parts_of(options)) {
    const auto source = sources::open_source(part);
    if (!source) return fail(source.error());
    const TimeBase time_base = (*source)->info().time_base;
    const auto done = consume(**source, {part.is_live() || part.log.follow ? "Watching" : "Reading", part.live.length},
                              [&](const Sample& sample) {
                                meter.add(sample, time_base);
                                return Result<>();
                              });
    if (!done) return fail(done.error());
    meter.end_stretch();
    const bool was_simulated = info.simulated;
    info = (*source)->info();
    info.simulated = info.simulated || was_simulated;
    std::ranges::move((*source)->notes(), std::back_inserter(notes));
    if (os::stop_requested() && (*source)->fraction_read())
      return fail("stopped before the end, so there are no totals");
  }

  diagnose::Usage usage = meter.finish();
  if (usage.total.seconds <= 0) {
    return filter ? fail("nothing that matches --user, --job or --pid had a GPU of {} in that time", info.name)
                  : fail("{} covers no time on any GPU", info.name);
  }
  usage.notes.insert(usage.notes.begin(), notes.begin(), notes.end());
  return MeasuredUsage{std::move(usage), std::move(info)};
}

}  // namespace gpuwhy::app
