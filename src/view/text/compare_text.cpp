#include "view/text/compare_text.h"

#include "base/text.h"
#include "base/units.h"
#include "view/text/page.h"
#include "view/wording/phrases.h"
#include "view/wording/server_phrases.h"
#include "view/wording/traced.h"
#include "view/wording/wording.h"

namespace gpuwhy::view {
namespace {

constexpr size_t kMostKernels = 15;

constexpr auto kLabels = std::to_array<std::pair<std::string_view, const char*>>({
    {"tokens_per_second", "Tokens/s"},
    {"samples_per_second", "Samples/s"},
    {"steps_per_second", "Steps/s"},
    {"wall_seconds", "Wall time"},
    {"work_seconds", "Working time"},
    {"step_seconds", "Step time"},
    {"running_requests", "Requests running"},
    {"waiting_requests", "Requests waiting"},
    {"kv_cache_ratio", "KV cache"},
    {"first_token_seconds", "First token time"},
    {"token_gap_seconds", "Between tokens"},
    {"mbu_ratio", "MBU"},
    {"utilization_ratio", "Utilization"},
    {"sm_active_ratio", "SMs active"},
    {"tensor_active_ratio", "Tensor cores"},
    {"dram_active_ratio", "Memory bandwidth"},
    {"power_watts", "Power"},
    {"sm_clock_hertz", "Clock"},
    {"peak_memory_bytes", "Peak memory"},
    {"kilowatt_hours", "Energy"},
    {"cost", "Cost"},
    {"cost_per_million_tokens", "Cost/1M tokens"},
});

std::string show(std::string_view name, double value, const std::string& currency) {
  if (name.starts_with("cost")) return diagnose::money(value, currency);
  if (name.ends_with("_ratio")) return percent(value);
  if (contains(name, "token") && name.ends_with("_seconds")) return latency(value);
  if (name == "step_seconds") return precise_duration(value);
  if (name.ends_with("_seconds")) return human_duration(value);
  if (name.ends_with("_watts")) return sprint("{:.0f} W", value);
  if (name.ends_with("_hertz")) return megahertz(value);
  if (name.ends_with("_bytes")) return human_bytes(value);
  if (name.ends_with("_per_second")) return rate_phrase(value);
  return name == "kilowatt_hours" ? human_energy(value) : human_number(value);
}

bool is_in_points(const diagnose::Change& change) { return change.name.ends_with("_ratio"); }

std::string difference_phrase(const diagnose::Change& change) {
  if (is_in_points(change)) {
    // Of the shares as they are shown, so that the row adds up.
    const double points = std::nearbyint(100 * change.after) - std::nearbyint(100 * change.before);
    return sprint("{}{}", points >= 0 ? "+" : "-", counted(std::abs(points), "point"));
  }
  if (change.before <= 0) return "";
  return sprint("{}{}%", change.after >= change.before ? "+" : "-",
                human_number(std::abs(change.after - change.before) / change.before * 100));
}

std::string noise_phrase(const diagnose::Change& change) {
  constexpr double kUselessNoise = 0.25;  // of the figure; such a bound says only that the runs cannot be compared
  const double whole = is_in_points(change) ? 1 : change.before;
  if (change.exceeds_noise()) return "";
  if (whole <= 0) return "within the noise";
  if (change.noise / whole > kUselessNoise) return "too uneven to compare";
  return sprint("within the noise of {}{}", human_number(change.noise / whole * 100),
                is_in_points(change) ? " points" : "%");
}

std::vector<Cell> row_for(const diagnose::Change& change, const std::string& currency) {
  const auto* label = std::ranges::find(kLabels, change.name, [](const auto& entry) { return entry.first; });
  return {{label != kLabels.end() ? label->second : change.name, Tone::Faint},
          {show(change.name, change.before, currency)},
          {show(change.name, change.after, currency)},
          {difference_phrase(change), change.exceeds_noise() ? Tone::Plain : Tone::Faint},
          {noise_phrase(change), Tone::Faint}};
}

// A difference that the rounded durations do not show is not worth a sentence.
bool is_trimmed(const diagnose::AveragedPart& part) {
  return !part.is_one_reading && part.seconds < part.run_seconds &&
         human_duration(part.seconds) != human_duration(part.run_seconds);
}

std::string period_phrase(const diagnose::AveragedPart& part) {
  if (part.is_one_reading) return "a single reading";
  const std::string whole = human_duration(part.run_seconds);
  return is_trimmed(part) ? sprint("{} of the {}", human_duration(part.seconds), whole) : "all " + whole;
}

bool is_shorter(const diagnose::AveragedPart& part, double wall_seconds) {
  return part.run_seconds < wall_seconds && human_duration(part.run_seconds) != human_duration(wall_seconds);
}

std::string coverage_sentences(const diagnose::Comparison& comparison) {
  const auto& [a, b] = *comparison.averaged;
  const auto wall = std::ranges::find(comparison.changes, "wall_seconds", &diagnose::Change::name);
  const bool is_under_wall_time =
      wall != comparison.changes.end() && (is_shorter(a, wall->before) || is_shorter(b, wall->after));
  std::string text = sprint("The GPU averages cover {}{} in A, and {} in B.", period_phrase(a),
                            is_under_wall_time ? " that the job was on the GPU" : "", period_phrase(b));
  if (is_trimmed(a) || is_trimmed(b)) text += " They leave out the time before the first GPU work and after the last.";
  if (a.gpus < a.run_gpus || b.gpus < b.run_gpus) {
    text += sprint(" They leave out GPUs that did no work, and so cover {} of {} in A, and {} of {} in B.", a.gpus,
                   counted(static_cast<double>(a.run_gpus), "GPU"), b.gpus, b.run_gpus);
  }
  return text;
}

std::string finding_phrase(const Finding& finding) {
  return sprint("{} ({})", wording_of(finding).summary, name_of(finding.id));
}

}  // namespace

ComparisonWords words_for(const diagnose::Comparison& comparison, const std::string& currency) {
  constexpr std::array kTones{Tone::Good, Tone::Warning, Tone::Strong, Tone::Strong};
  ComparisonWords words{.headline = {comparison.summary, kTones[static_cast<size_t>(comparison.outcome)]},
                        .changes = {.header = {"", "A", "B", "Change", ""}}};
  for (const diagnose::Change& change : comparison.changes) words.changes.rows.push_back(row_for(change, currency));
  if (comparison.kernels) words.kernels = kernel_changes_table(*comparison.kernels, kMostKernels);
  if (comparison.averaged) words.coverage = coverage_sentences(comparison);
  for (const Finding& finding : comparison.gone)
    words.remarks.push_back({{"Gone", Tone::Faint}, {finding_phrase(finding)}});
  for (const Finding& finding : comparison.appeared)
    words.remarks.push_back({{"New", Tone::Faint}, {finding_phrase(finding)}});
  for (const std::string& note : comparison.notes)
    words.remarks.push_back({{"Note", Tone::Faint}, {note, Tone::Faint}});
  return words;
}

std::string compare_text(const diagnose::Comparison& comparison, const std::array<SourceInfo, 2>& sources,
                         const std::string& currency, const os::Display& display) {
  const ComparisonWords words = words_for(comparison, currency);
  Page page(display);
  for (size_t i = 0; i < sources.size(); ++i) {
    page.paragraph({i == 0 ? "A  " : "B  ", Tone::Strong},
                   {sources[i].name + (sources[i].simulated ? "  (SIMULATED)" : "")});
  }
  page.blank_line();
  page.paragraph({"  "}, words.headline);
  if (!words.changes.rows.empty()) {
    page.blank_line();
    page.table(with_header(words.changes), 2);
  }
  if (!words.coverage.empty()) {
    page.blank_line();
    page.paragraph({"  "}, {words.coverage, Tone::Faint});
  }
  if (words.kernels) add_titled_table(page, *words.kernels);
  if (!words.remarks.empty()) page.blank_line();
  for (const auto& row : words.remarks) page.paragraph({sprint("  {:<7}", row[0].text), row[0].tone}, row[1]);
  return page.text();
}

}  // namespace gpuwhy::view
