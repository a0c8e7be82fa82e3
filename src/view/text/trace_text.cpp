#include "view/text/trace_text.h"

#include <map>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/kernels/traced.h"
#include "view/wording/stacks.h"
#include "view/wording/traced.h"

namespace gpuwhy::view {
namespace {

using diagnose::GpuRun;
using diagnose::trace_of;

constexpr double kLeastShare = 0.005;
constexpr size_t kLongestPlace = 60;

std::vector<std::string> split_header(const char* first) {
  return {first, "Time", "Compute", "Communication", "Copies", "Idle", "Overlap"};
}

// A column that no row fills is left out, as Communication is for one GPU.
std::vector<Cell> split_row(std::string name, const TimeSplit& time, double count, bool communicates) {
  const auto share = [&](double seconds) { return Cell{percent(ratio(seconds, time.seconds()).value_or(0))}; };
  const auto overlap = ratio(time.overlapped_communication, time.overlapped_communication + time.communication);
  return {{std::move(name), Tone::Faint},
          {precise_duration(time.seconds() / count)},
          share(time.compute),
          communicates ? share(time.communication) : Cell{},
          share(time.copies),
          share(time.idle),
          {overlap ? percent(*overlap) : ""}};
}

// Returns a sentence on the rest.
std::string keep_first(Table& table, size_t most_rows, const char* noun) {
  if (table.rows.size() <= most_rows) return "";
  const auto more = static_cast<double>(table.rows.size() - most_rows);
  table.rows.resize(most_rows);
  return sprint("Not shown: {}. ", counted(more, noun));
}

TitledTable time_by_gpu(const diagnose::Run& run, size_t most_rows, bool communicates) {
  TitledTable titled{"Time in the trace", {split_header("GPU")}};
  for (const GpuRun& gpu : run.gpus) {
    const KernelTotals& trace = trace_of(gpu);
    const bool names_its_rank = trace.rank && trace.world_size != 1;
    if (trace.time.seconds() > 0)
      titled.table.rows.push_back(
          split_row(gpu_label(gpu.gpu()) + (names_its_rank ? sprint(", rank {}", trace.rank.value_or(0)) : ""),
                    trace.time, 1, communicates));
  }
  titled.caption = keep_first(titled.table, 2 * most_rows, "GPU");
  if (communicates)
    titled.caption +=
        "Communication is the part that no compute overlaps. Overlap is the share of all communication that compute "
        "hides.";
  return titled;
}

// The ranks' steps of one name are one row. Names may also repeat within a rank.
TitledTable time_by_step(const diagnose::Run& run, size_t most_rows, bool communicates) {
  struct Sum {
    std::string_view name;
    TimeSplit time;
    double count = 0;
  };
  std::vector<Sum> sums;
  std::map<std::pair<std::string_view, int>, size_t> positions;
  for (const GpuRun& gpu : run.gpus) {
    std::map<std::string_view, int> seen;
    for (const TracedStep& step : trace_of(gpu).steps) {
      const auto [known, is_new] = positions.try_emplace({step.name, seen[step.name]++}, sums.size());
      Sum& sum = is_new ? sums.emplace_back(Sum{step.name}) : sums[known->second];
      sum.time.add(step.time);
      ++sum.count;
    }
  }
  TitledTable titled{run.gpus.size() > 1 ? "Steps, as the mean of the GPUs" : "Steps", {split_header("Step")}};
  for (const Sum& sum : sums)
    titled.table.rows.push_back(split_row(std::string(sum.name), sum.time, sum.count, communicates));
  titled.caption = keep_first(titled.table, most_rows, "later step");
  return titled;
}

std::string place_phrase(const IdleTime& time) {
  const std::string function = time.frame ? sprint("{} ({})", time.frame->function, place_of(*time.frame)) : "";
  return shortened(
      time.call.empty() || function.empty() ? time.call + function : sprint("{} in {}", time.call, function),
      kLongestPlace);
}

TitledTable idle_time(const KernelTotals& all) {
  struct Sum {
    double seconds = 0;
    const IdleTime* longest = nullptr;
  };
  std::vector<Sum> sums(static_cast<size_t>(IdleCause::Count));
  for (const IdleTime& time : all.idle) {
    Sum& sum = sums[static_cast<size_t>(time.cause)];
    sum.seconds += time.seconds;
    if (sum.longest == nullptr) sum.longest = &time;
  }
  std::ranges::stable_sort(sums, std::greater{}, &Sum::seconds);
  TitledTable titled{"Why the GPU was idle", {{"Of the time", "The CPU was", "Most often in"}}};
  for (const Sum& sum : sums) {
    const double share = ratio(sum.seconds, all.time.seconds()).value_or(0);
    if (share >= kLeastShare)
      titled.table.rows.push_back({{percent(share)},
                                   {std::string(idle_cause_phrase(sum.longest->cause))},
                                   {place_phrase(*sum.longest), Tone::Faint}});
  }
  return titled;
}

TitledTable top_kernels(const diagnose::Run& run, size_t most_rows) {
  const std::vector<KernelTime> kernels = diagnose::kernels_by_name({&run.gpus.front(), run.gpus.size()});
  double all = 0;
  for (const KernelTime& time : kernels) all += time.seconds;
  TitledTable titled{"Top kernels", {{"Share", "Calls", "Each", "Class", "Occupancy", "Small grid", "Kernel"}}};
  bool has_a_small_grid = false;
  for (const KernelTime& time : kernels) {
    if (titled.table.rows.size() == most_rows) break;
    const auto occupancy = time.occupancy.value();
    const bool is_small = diagnose::has_a_small_grid(time);
    has_a_small_grid = has_a_small_grid || is_small;
    titled.table.rows.push_back(
        {{percent(ratio(time.seconds, all).value_or(0))},
         {std::to_string(time.calls)},
         {precise_duration(ratio(time.seconds, static_cast<double>(time.calls)).value_or(0))},
         {std::string(name_of(time.kernel->kernel_class))},
         {occupancy ? percent(*occupancy) : ""},
         {is_small ? percent(time.sm_coverage.value().value_or(0)) + " of SMs" : "", Tone::Warning},
         {time.kernel->name}});
  }
  titled.caption =
      sprint("Of all the kernels' time: {}.", classes_phrase(kernels, static_cast<size_t>(KernelClass::Count)));
  if (has_a_small_grid) titled.caption += " A small grid has too few blocks to fill the GPU.";
  return titled;
}

std::string change_phrase(const diagnose::KernelChange& change) {
  using Kind = diagnose::KernelChange::Kind;
  const double each = ratio(change.after.seconds_each(), change.before.seconds_each()).value_or(1);
  if (change.kind == Kind::Faster) return sprint("{:.2f}x faster", ratio(1.0, each).value_or(0));
  return change.kind == Kind::Slower ? sprint("{:.2f}x slower", each)
                                     : replaced(std::string(name_of(change.kind)), "-", " ");
}

Cell side_cell(const diagnose::KernelChange::Side& side) {
  const auto each = side.seconds_each();
  return {each ? sprint("{} x {}", human_number(side.calls), precise_duration(*each)) : "none"};
}

}  // namespace

std::vector<TitledTable> trace_tables(const diagnose::Run& run, size_t most_rows) {
  KernelProfile profile;
  for (const GpuRun& gpu : run.gpus) profile.merge(gpu.whole.kernels);
  if (profile.empty()) return {};
  const KernelTotals& all = profile.totals();
  const bool communicates = all.time.communication + all.time.overlapped_communication > 0;
  std::vector<TitledTable> tables{time_by_gpu(run, most_rows, communicates), time_by_step(run, most_rows, communicates),
                                  idle_time(all), top_kernels(run, most_rows)};
  std::erase_if(tables, [](const TitledTable& titled) { return titled.table.rows.empty(); });
  return tables;
}

TitledTable kernel_changes_table(const diagnose::KernelChanges& kernels, size_t most_rows) {
  using Kind = diagnose::KernelChange::Kind;
  TitledTable titled{"Kernels that changed", {{"Change", "A", "B", "Class", "Kernel"}}};
  for (const diagnose::KernelChange& change : kernels.changes) {
    const Tone tone = change.kind == Kind::Faster   ? Tone::Good
                      : change.kind == Kind::Slower ? Tone::Warning
                                                    : Tone::Plain;
    titled.table.rows.push_back({{change_phrase(change), tone},
                                 side_cell(change.before),
                                 side_cell(change.after),
                                 {std::string(name_of(change.kernel->kernel_class))},
                                 {change.kernel->name}});
  }
  titled.caption = keep_first(titled.table, most_rows, "smaller change");
  titled.caption += kernels.changes.empty() ? "No kernel changed enough to matter."
                                            : sprint("A and B give the calls in {}, and the time of each call.",
                                                     kernels.are_per_step ? "one step" : "the whole trace");
  return titled;
}

void add_titled_table(Page& page, const TitledTable& titled) {
  page.blank_line();
  page.paragraph({"  "}, {titled.title, Tone::Strong});
  if (!titled.table.rows.empty())
    page.table(with_header(without_empty_columns(titled.table)), 2, {.may_drop = {"Calls"}, .cuts_last = true});
  if (!titled.caption.empty()) page.paragraph({"  "}, {std::string(trim(titled.caption)), Tone::Faint});
}

}  // namespace gpuwhy::view
