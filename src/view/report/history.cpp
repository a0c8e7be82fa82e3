#include "view/report/history.h"

#include "diagnose/account/server_figures.h"
#include "model/others_commands.h"
#include "model/summary.h"
#include "view/report/charts.h"
#include "view/text/fleet_text.h"

namespace gpuwhy::view {

History::History(size_t cells) : grid_(cells) {
  const auto charts = all_charts();
  for (size_t i = 0; i < charts.size(); ++i) {
    if (const auto* metric = std::get_if<Metric>(&charts[i].quantity)) chart_of_[static_cast<size_t>(*metric)] = i;
  }
}

void History::add(const Sample& sample) {
  has_others_commands_ = has_others_commands_ || holds_others_commands(sample, user_);
  // Only a few of a fleet's GPUs will be drawn, but which is not known until the end.
  if (subjects_.empty()) {
    std::set<std::string_view> hosts;
    size_t gpus = 0;
    for (const Observation& any : sample.observations) {
      if (is_device(*any.entity)) hosts.insert(any.entity->host);
      gpus += is_device(*any.entity) ? 1 : 0;
    }
    if (hosts.size() > 1 && gpus > kMostGpusListed) grid_.multiply_budget(std::min<size_t>(gpus / kMostGpusListed, 10));
  }
  grid_.cover(sample.time - sample.span, sample.time);
  // No line reaches across a gap.
  if (std::chrono::abs(sample.time - sample.span - std::exchange(end_, sample.time)) > 1ms) {
    for (auto& [id, subject] : subjects_) {
      for (auto& [chart, line] : subject.lines) line.last.reset();
    }
  }
  for (const Observation& observation : sample.observations) {
    const EntityKind kind = observation.entity->kind;
    if (!is_device(*observation.entity) && kind != EntityKind::Host && kind != EntityKind::Job &&
        kind != EntityKind::Server)
      continue;
    Subject& subject = subjects_[observation.entity->id];
    subject.entity = observation.entity;
    for (const Reading& reading : observation.readings) {
      const auto chart = chart_of_[static_cast<size_t>(reading.metric)];
      if (!chart || !reading.present()) continue;
      if (info(reading.metric).kind == MetricKind::Counter) {
        add_counter(subject.lines[*chart], reading);
      } else if (reading.span == kPeakSpan) {
        const Time middle = sample.time - sample.span / 2;  // a summary does not say when
        grid_.add(series_of(subject.lines[*chart]), middle, middle, reading.value);
      } else {
        add_gauge(subject.lines[*chart], reading, sample);
      }
    }
  }
  reading_times_.add(sample);
  processes_.add(sample);
}

void History::finish() {
  while (grid_.is_finer_than_the_readings() && reading_times_.survives_doubling()) grid_.double_width();
}

Series& History::series_of(Line& line) {
  if (line.series == nullptr) line.series = &grid_.new_series();
  return *line.series;
}

void History::add_gauge(Line& line, const Reading& reading, const Sample& sample) {
  // What is read only now and then is repeated with its old time, and still holds.
  const Time to = line.last && reading.time <= line.last->time ? sample.time : reading.time;
  const Duration reach = std::max(reading.span, sample.span);
  const bool follows = line.last && to - line.last->time <= reach * 3 / 2;
  const Time from = follows ? line.last->time : to - (reading.span > 0s ? reading.span : sample.span);
  grid_.add(series_of(line), from, to, reading.value);
  line.last = Reading{.time = to};
}

void History::add_counter(Line& line, const Reading& reading) {
  // A counter that fell was reset, and gives no rate.
  if (line.last && reading.time > line.last->time && reading.value >= line.last->value) {
    const double rate = (reading.value - line.last->value) / to_seconds(reading.time - line.last->time);
    grid_.add(series_of(line), line.last->time, reading.time, rate);
  }
  line.last = reading;
}

void History::add_load(const GpuWindow& server) {
  Subject& subject = subjects_[server.gpu->id];
  subject.entity = server.gpu;
  const diagnose::ServerLoad load =
      diagnose::load_after(std::exchange(subject.running, server.metrics.last(Metric::ServerRunning)), server);
  const auto charts = all_charts();
  for (size_t i = 0; i < charts.size(); ++i) {
    const auto* figure = std::get_if<LoadFigure>(&charts[i].quantity);
    if (figure == nullptr) continue;
    if (const auto& value = load.*(*figure)) grid_.add(series_of(subject.lines[i]), server.start, server.end, *value);
  }
}

void History::add(const Window& window) {
  profiles_.add(window);
  for (const GpuWindow& server : window.servers) add_load(server);
  const auto charts = all_charts();
  for (const GpuWindow& gpu : window.gpus) {
    Subject& subject = subjects_[gpu.gpu->id];
    subject.entity = gpu.gpu;
    // A summary's window has several states, which are drawn one after the other.
    Time from = gpu.start;
    for (size_t i = 0; i < gpu.states.size(); ++i) {
      if (gpu.states[i] <= 0) continue;
      const auto state = static_cast<State>(i);
      Series*& series = subject.states[state];
      if (series == nullptr) series = &grid_.new_series();
      const Time to = from + from_seconds(to_seconds(gpu.end - gpu.start) * gpu.share(state));
      grid_.add(*series, std::exchange(from, to), to, 1);
    }
    if (gpu.host.empty()) continue;
    for (size_t i = 0; i < charts.size(); ++i) {
      const auto* signal = std::get_if<HostSignal>(&charts[i].quantity);
      if (signal == nullptr) continue;
      if (const auto value = gpu.host.mean(*signal)) grid_.add(series_of(subject.lines[i]), gpu.start, gpu.end, *value);
    }
    processes_.add_loaders(gpu);
  }
}

}  // namespace gpuwhy::view
