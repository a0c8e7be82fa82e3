#include "model/sample.h"

#include <array>
#include <cmath>
#include <ranges>

#include "base/text.h"

namespace gpuwhy::inline model {

std::string_view name_of(Absence absence) {
  constexpr std::array kNames{"present", "unsupported", "denied", "failed", "stale"};
  return kNames[static_cast<size_t>(absence)];
}

std::string_view name_of(Health health) {
  constexpr std::array kNames{"ok", "asleep", "lost", "unresponsive"};
  return kNames[static_cast<size_t>(health)];
}

void Observation::add(Metric metric, double value, Time time, Duration span) {
  if (!std::isfinite(value)) {
    add_absent(metric, Absence::Failed, time);
    return;
  }
  readings.push_back({metric, Absence::None, time, span, rounded(metric, value)});
}

void Observation::add(Metric metric, std::optional<double> value, Time time, Absence otherwise) {
  if (value) {
    add(metric, *value, time);
  } else {
    add_absent(metric, otherwise, time);
  }
}

void Observation::add_absent(Metric metric, Absence why, Time time) { readings.push_back({metric, why, time}); }

std::optional<double> Observation::value(Metric metric) const {
  for (const Reading& reading : std::views::reverse(readings)) {
    if (reading.metric == metric && reading.present()) return reading.value;
  }
  return std::nullopt;
}

Observation& Sample::observe(EntityPtr entity, Health health) {
  return observations.emplace_back(Observation{std::move(entity), health});
}

const Observation* Sample::find(std::string_view id) const {
  for (const Observation& observation : observations) {
    if (observation.entity->id == id) return &observation;
  }
  return nullptr;
}

void Sample::note(std::string text) { events.push_back({.time = time, .text = std::move(text)}); }

Event baseline_event(Metric metric, const std::vector<double>& values, Time time) {
  Event event{.kind = EventKind::Baseline, .time = time, .text = std::string(info(metric).name)};
  for (const double value : values) event.text += sprint(" {}", value);
  return event;
}

std::optional<Metric> baseline_metric(const Event& event) {
  return event.kind == EventKind::Baseline ? metric_named(split(event.text, ' ').front()) : std::nullopt;
}

std::vector<double> baseline_values(const Event& event) {
  std::vector<double> values;
  for (const std::string_view word : split_words(event.text)) {
    if (const auto value = parse_number(word); value > 0.0) values.push_back(*value);
  }
  return values;
}

}  // namespace gpuwhy::inline model
