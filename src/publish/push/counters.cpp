#include "publish/push/counters.h"

#include "base/text.h"

namespace gpuwhy::publish::push {

std::optional<Metric> metric_of(const Family& family) { return metric_named(replaced(family.name, "gpuwhy_", "")); }

CountedFrom counted_from(const Family& family) {
  return metric_of(family) ? CountedFrom::Unknown : CountedFrom::Serving;
}

void Counters::begin(const Publication& publication) {
  // Owners come and go. A GPU that is unreadable for a while must find its totals still here.
  if (now_) std::erase_if(series_, [&](const auto& entry) { return *now_ - entry.second.seen > 1h; });
  is_first_message_ = !now_;
  now_ = publication.time;
  started_ = publication.started;
}

Counters::Step Counters::step(const std::string& name, const Point& point, CountedFrom from) {
  const bool from_zero = from == CountedFrom::Serving;
  const auto [entry, is_new] = series_.try_emplace({name, point.labels.all()}, Series{from_zero ? started_ : *now_});
  Series& series = entry->second;
  if (point.value < series.total) series = {.start = series.seen};
  Step step{series.start};
  // What is in the first message may have been sent before the configuration was reloaded.
  if (!is_new || (from_zero && !is_first_message_)) step.rise = point.value - series.total;
  series.total = point.value;
  series.seen = *now_;
  return step;
}

}  // namespace gpuwhy::publish::push
