#include "ingest/table/machine_column.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "ingest/nvidia_smi/csv/row_clock.h"

namespace gpuwhy::ingest {
namespace {

using Role = SmiColumn::Role;
using Row = std::vector<std::string>;

struct TimedRow {
  Time time;
  const Row* cells = nullptr;
};

using RowsByGpu = std::map<std::string, std::vector<TimedRow>>;

// A pod or a server may also follow another on one GPU, so the values must bear these out.
bool may_name_a_machine(const std::string& name) {
  return contains_any(name, {"host", "node", "server", "machine", "instance", "pod", "container", "worker", "replica",
                             "addr", "computer", "rank"}) ||
         is_one_of(name, {"ip", "vm", "pc", "box", "rig"}) || name.ends_with("_ip") || name.starts_with("ip_");
}

// One GPU may well have a row for each of these.
bool names_a_part_of_the_work(const std::string& name) {
  return contains_any(name, {"pid", "proc", "user", "cmd", "command", "phase", "stage", "step", "event", "stat", "tag",
                             "label", "iter", "batch", "epoch", "layer", "mode", "note", "type"});
}

// With no clock, their order stands for their time.
RowsByGpu rows_by_gpu(const SmiColumns& columns, const RowSample& sample) {
  TimestampParser timestamps(DateOrder::DayFirst);
  TimestampParser other_timestamps(DateOrder::MonthFirst);
  RowClock clock(columns, timestamps);
  RowClock other_clock(columns, other_timestamps);
  RowsByGpu gpus;
  Time time{};
  for (const Row& row : sample.rows) {
    const std::vector<std::string_view> cells(row.begin(), row.end());
    auto stamp = clock.exists() ? clock.read(cells) : std::nullopt;
    if (!stamp && clock.exists()) stamp = other_clock.read(cells);
    time = stamp ? stamp->time : time + 1s;
    std::string gpu;
    for (size_t i = 0; i < columns.size(); ++i) {
      const Role role = columns[i].role;
      if (role == Role::Index || role == Role::Uuid || role == Role::PciAddress) gpu += row[i] + '\n';
    }
    gpus[gpu].push_back({time, &row});
  }
  for (auto& [gpu, rows] : gpus) std::ranges::stable_sort(rows, {}, &TimedRow::time);
  return gpus;
}

// How a column's values divide each GPU's rows.
struct Division {
  size_t rows = 0;
  size_t series = 0;   // pairs of a GPU and a value
  size_t turns = 0;    // rows with another value than the one before
  size_t split = 0;    // those of them at the same time
  size_t unsplit = 0;  // rows with the time and the value of an earlier one
  bool has_numbers = false;
  bool has_blanks = false;

  bool takes_turns() const { return !has_blanks && turns >= series + 1 && 2 * series <= rows && 4 * turns > rows; }
  bool splits_repeats() const { return 4 * split > rows && 20 * unsplit < rows; }
};

Division division_by(size_t column, const RowsByGpu& gpus) {
  Division division;
  for (const auto& [gpu, rows] : gpus) {
    std::map<std::string_view, Time> latest;
    for (size_t i = 0; i < rows.size(); ++i) {
      const std::string& value = (*rows[i].cells)[column];
      const auto [known, is_new] = latest.try_emplace(value, rows[i].time);
      if (std::exchange(known->second, rows[i].time) == rows[i].time && !is_new) ++division.unsplit;
      division.has_numbers = division.has_numbers || (is_new && parse_quantity(value, false) && !contains(value, ":") &&
                                                      std::ranges::count(value, '.') < 3);
      division.has_blanks = division.has_blanks || value.empty();
      if (i == 0 || value == (*rows[i - 1].cells)[column]) continue;
      ++division.turns;
      if (rows[i].time == rows[i - 1].time) ++division.split;
    }
    division.rows += rows.size();
    division.series += latest.size();
  }
  return division;
}

bool has_a_host(const SmiColumns& columns, const RowSample& sample) {
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].role == Role::Host && !sample.rows.front()[i].empty()) return true;
  }
  return false;
}

}  // namespace

std::string find_machine_column(SmiColumns& columns, const RowSample& sample) {
  const auto is_unused = [](const SmiColumn& column) {
    return column.role == Role::Ignored && !column.is_derived && !column.name.empty() &&
           (may_name_a_machine(lowercase(column.name)) || !names_a_part_of_the_work(lowercase(column.name)));
  };
  if (sample.rows.size() < 4 || std::ranges::none_of(columns, is_unused) || has_a_host(columns, sample)) return "";
  const RowsByGpu gpus = rows_by_gpu(columns, sample);
  enum Fit : uint8_t { None, TakesTurns, SplitsRepeats, IsRank, IsNamed };
  Fit best = None;
  SmiColumn* found = nullptr;
  for (size_t i = 0; i < columns.size(); ++i) {
    const Division division = is_unused(columns[i]) ? division_by(i, gpus) : Division{};
    if (!division.takes_turns()) continue;
    const std::string name = lowercase(columns[i].name);
    // "node_load" and "num_workers" are figures.
    const bool is_named = may_name_a_machine(name) && (!division.has_numbers || !contains_any(name, {"_", " "}) ||
                                                       name.ends_with("id") || name.ends_with("rank"));
    // With no GPU column, any other may as well tell one machine's GPUs apart, and their order does that.
    if (gpus.contains("") && (!is_named || division.has_numbers)) continue;
    const Fit fit = is_named                    ? (contains(name, "rank") ? IsRank : IsNamed)
                    : division.has_numbers      ? None
                    : division.splits_repeats() ? SplitsRepeats
                                                : TakesTurns;
    if (fit > std::exchange(best, std::max(best, fit))) found = &columns[i];
  }
  if (found == nullptr) return "";
  if (best == TakesTurns) {
    return sprint("The values of '{0}' alternate in one GPU's rows. If they are machines, pass --columns '{0}=host'.",
                  found->name);
  }
  *found = {.role = Role::Host, .name = found->name};
  return sprint(
      "The column '{0}' was read as the machine, since its values alternate. If all the rows are of one machine, pass "
      "--columns '{0}=_'.",
      found->name);
}

}  // namespace gpuwhy::ingest
