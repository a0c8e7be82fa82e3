#include "view/usage_output.h"

#include "base/safe_text.h"
#include "base/text.h"
#include "base/text_width.h"
#include "base/units.h"
#include "view/text/table.h"

namespace gpuwhy::view {
namespace {

constexpr double kHour = 3600;

std::string name_in(const diagnose::UsageRow& row, const std::vector<diagnose::UsageAxis>& axes, size_t column) {
  if (!row.names[column].empty()) return row.names[column];
  if (row.party == name_of(diagnose::PartKind::Nobody)) return "(nobody)";
  if (row.party == name_of(diagnose::PartKind::Others)) return "(not visible)";
  return row.party == name_of(diagnose::PartKind::Owner) && axes[column] != diagnose::UsageAxis::User ? "(none)"
                                                                                                      : "(not known)";
}

// Enough for three figures of the total, and the same down a column.
int decimals_for(double total) { return total >= 1 || total <= 0 ? 2 : total >= 0.1 ? 3 : 4; }

std::vector<Cell> figures(const diagnose::UsageAmount& amount, const diagnose::Usage& usage, Tone tone) {
  const diagnose::UsageAmount& total = usage.total;
  const auto in_units = [&](double value, double whole, double unit) {
    return Cell{sprint("{:.{}f}", value / unit, decimals_for(whole / unit)), tone};
  };
  std::vector<Cell> cells{in_units(amount.seconds, total.seconds, kHour),
                          {percent(amount.seconds / total.seconds), tone},
                          in_units(amount.lost_seconds, total.seconds, kHour)};
  if (total.joules)
    cells.push_back(amount.joules ? in_units(*amount.joules, *total.joules, diagnose::kJoulesPerKilowattHour)
                                  : Cell{"-"});
  if (usage.currency) cells.push_back(in_units(amount.cost, total.cost, 1));
  return cells;
}

void align_right(Rows& rows, size_t first_column) {
  for (size_t column = first_column; column < rows.front().size(); ++column) {
    size_t width = 0;
    for (const auto& row : rows) width = std::max(width, static_cast<size_t>(columns_of(row[column].text)));
    for (auto& row : rows) row[column].text.insert(0, width - static_cast<size_t>(columns_of(row[column].text)), ' ');
  }
}

Rows rows_of(const diagnose::Usage& usage) {
  Rows rows(1);
  for (const diagnose::UsageAxis axis : usage.axes) rows[0].push_back({std::string(name_of(axis)), Tone::Faint});
  for (const char* title : {"GPU-hours", "share", "lost hours"}) rows[0].push_back({title, Tone::Faint});
  if (usage.total.joules) rows[0].push_back({"kWh", Tone::Faint});
  if (usage.currency) rows[0].push_back({sprint("cost ({})", *usage.currency), Tone::Faint});
  for (const diagnose::UsageRow& row : usage.rows) {
    auto& cells = rows.emplace_back();
    for (size_t i = 0; i < usage.axes.size(); ++i) cells.push_back({shortened(name_in(row, usage.axes, i), 80)});
    std::ranges::move(figures(row.amount, usage, Tone::Plain), std::back_inserter(cells));
  }
  auto& total = rows.emplace_back(usage.axes.size());
  total.front() = {"Total", Tone::Strong};
  std::ranges::move(figures(usage.total, usage, Tone::Strong), std::back_inserter(total));
  align_right(rows, usage.axes.size());
  return rows;
}

}  // namespace

std::string usage_text(const diagnose::Usage& usage, const SourceInfo& source, const os::Display& display) {
  Page page(display);
  const std::string range = source.time_base == TimeBase::Relative
                                ? human_duration(usage.seconds)
                                : sprint("{} to {}", describe_time(usage.start.value_or(usage.end), source.time_base),
                                         describe_time(usage.end, source.time_base));
  page.paragraph({}, {sprint("{}{}", range, source.simulated ? " (simulated)" : ""), Tone::Strong});
  page.blank_line();
  page.table(rows_of(usage));
  if (!usage.notes.empty()) page.blank_line();
  for (const std::string& note : usage.notes) page.paragraph({"Note  ", Tone::Faint}, {note, Tone::Faint});
  return page.text();
}

std::string usage_csv(const diagnose::Usage& usage, const SourceInfo& source) {
  std::string text;
  for (const diagnose::UsageAxis axis : usage.axes) text += sprint("{},", name_of(axis));
  text += sprint("gpu_hours,lost_gpu_hours,kilowatt_hours{}{}\n", usage.currency ? ",cost,currency" : "",
                 source.simulated ? ",simulated" : "");
  for (const diagnose::UsageRow& row : usage.rows) {
    const diagnose::UsageAmount& amount = row.amount;
    for (size_t i = 0; i < usage.axes.size(); ++i) text += csv_cell(name_in(row, usage.axes, i)) + ',';
    text += sprint("{:.6f},{:.6f},", amount.seconds / kHour, amount.lost_seconds / kHour);
    if (amount.joules) text += sprint("{:.6f}", *amount.joules / diagnose::kJoulesPerKilowattHour);
    if (usage.currency) text += sprint(",{:.6f},{}", amount.cost, csv_cell(*usage.currency));
    text += source.simulated ? ",true\n" : "\n";
  }
  return text;
}

}  // namespace gpuwhy::view
