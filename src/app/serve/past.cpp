#include "app/serve/past.h"

#include "app/consume.h"
#include "app/serve/privacy.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "os/clock.h"
#include "sources/selection.h"
#include "store/frame.h"
#include "view/json/json.h"
#include "view/report/document.h"

namespace gpuwhy::app {
namespace {

constexpr Duration kMostDetailJudged = 3h;  // more would take seconds from a process that should stay light
constexpr size_t kPageCells = 60'000;
constexpr size_t kReadingsInAFrame = 20'000;
constexpr size_t kBytesInAPage = size_t{1} << 20;

// As --since, or Unix seconds.
Result<std::optional<Time>> time_in(const HistoryRequest& question, const char* name) {
  const auto given = question.query.find(name);
  if (given == question.query.end()) return std::nullopt;
  if (const auto seconds = parse_number(given->second)) {
    if (*seconds < 0 || *seconds > to_seconds(kLongestDuration)) return fail_usage("'{}' is not a time", name);
    return Time{from_seconds(*seconds)};
  }
  const auto moment = sources::parse_moment(given->second, present_time(*question.snapshot));
  if (!moment || moment->from_start)
    return fail_usage("'{}' must be Unix seconds, 2h for two hours ago, or as '2026-03-01 14:00' in UTC", name);
  return Time{moment->offset};
}

Result<std::unique_ptr<Source>> open_past(const HistoryRequest& question, Duration usual_reach, Duration most_detail) {
  sources::Selection selection;
  for (const auto& [name, value] : question.query) {
    if (!is_one_of(name, {"since", "until", "gpu", "user", "job"}))
      return fail_usage("'{}' is not a parameter; there are since, until, gpu, user and job", name);
    if (name == "since" || name == "until") continue;
    for (const std::string_view item : split(value, ','))
      (name == "gpu" ? selection.gpus : name == "user" ? selection.users : selection.jobs).emplace_back(item);
  }
  const auto since = time_in(question, "since");
  const auto until = time_in(question, "until");
  if (!since || !until) return fail(since ? until.error() : since.error());
  const ServeSnapshot& snapshot = *question.snapshot;
  SourceInfo info = snapshot.source;
  info.kind = SourceKind::History;
  if (snapshot.publication && !snapshot.publication->host.empty()) info.name = snapshot.publication->host;
  const Time end = until->value_or(present_time(snapshot));
  const Time start = since->value_or(end - usual_reach);
  auto source = question.snapshots.recent.open(
      snapshot.history_folder, info, start, *until,
      end - start > most_detail ? store::HistoryDetail::Summaries : store::HistoryDetail::Finest);
  if (!source) return source;
  return sources::select(question.with_private ? std::move(*source) : anonymous(std::move(*source)), selection, true);
}

net::ServerResponse failure(const Error& error) {
  return api_error(error.kind == Error::Kind::Usage ? 400 : 500, as_sentence(error.message));
}

template <typename Render>
net::ServerResponse diagnosed(const HistoryRequest& question, view::History* history, const Render& render) {
  const auto source = open_past(question, 15min, kMostDetailJudged);
  if (!source) return failure(source.error());
  diagnose::Engine engine(TimeBase::Utc, question.snapshot->config->assumptions);
  if (history != nullptr) engine.watch([&](const Window& window) { history->add(window); });
  const auto done = consume(**source, {}, [&](Sample& sample) {
    if (history != nullptr) history->add(sample);
    engine.add(sample);
    return Result<>();
  });
  if (!done) return failure(done.error());
  const diagnose::Diagnosis diagnosis = conclude(engine, **source);
  if (diagnosis.run.gpus.empty() && diagnosis.findings.empty()) return api_error(404, "There are no such readings.");
  return {200, "application/json", render(diagnosis, (*source)->info())};
}

}  // namespace

Time present_time(const ServeSnapshot& snapshot) {
  return snapshot.publication && snapshot.source.kind != SourceKind::Live ? snapshot.publication->time
                                                                          : os::wall_time();
}

net::ServerResponse api_error(unsigned status, const std::string& message) {
  return {status, "application/json", Json::object({{"error", message}}).line()};
}

net::ServerResponse explain_the_past(const HistoryRequest& question) {
  return diagnosed(question, nullptr, view::explain_json);
}

net::ServerResponse report_the_past(const HistoryRequest& question, std::string_view version) {
  view::History history(kPageCells);
  return diagnosed(question, &history, [&](const diagnose::Diagnosis& diagnosis, const SourceInfo& source) {
    history.finish();
    return view::report_document({diagnosis, source, history}, version);
  });
}

net::ServerResponse samples_of_the_past(const HistoryRequest& question) {
  const auto source = open_past(question, 10s, Duration::max());
  if (!source) return failure(source.error());
  net::ServerResponse page{200, "application/octet-stream"};
  store::Block block{.simulated = question.snapshot->source.simulated};
  size_t readings = 0;
  for (bool ended = false; !ended;) {
    auto sample = (*source)->next();
    if (!sample) return failure(sample.error());
    ended = !*sample;
    if (!ended) {
      for (const Observation& observation : (*sample)->observations) readings += 1 + observation.readings.size();
      block.samples.push_back(std::move(**sample));
    }
    if (block.samples.empty() || (!ended && readings < kReadingsInAFrame)) continue;
    if (page.body.empty()) {
      for (std::string& note : (*source)->notes()) block.samples.back().note(std::move(note));
    }
    const auto frame = store::encode_frame(block);
    if (!frame) return failure(frame.error());
    page.body += *frame;
    if (!ended && page.body.size() >= kBytesInAPage) {
      page.headers.emplace_back("Gpuwhy-Next", sprint("{:.6f}", to_seconds(block.samples.back().time)));
      break;
    }
    block.samples.clear();
    readings = 0;
  }
  return page;
}

}  // namespace gpuwhy::app
