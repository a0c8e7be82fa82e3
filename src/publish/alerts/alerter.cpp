#include "publish/alerts/alerter.h"

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "publish/alerts/standing_fault.h"
#include "view/wording/wording.h"

namespace gpuwhy::publish {
namespace {

// Findings that are withdrawn for a moment do not start a rule's time again. A threshold must hold throughout.
constexpr Duration kLongestLapse = 20s;

constexpr Duration kWorkThatShowsAReset = 10min;

bool is_whole_gpu(const diagnose::GpuStatus& status) { return status.gpu->kind == EntityKind::Gpu; }

bool is_unreadable(const diagnose::GpuStatus& status) {
  return status.health == Health::Lost || status.health == Health::Unresponsive;
}

int gpus_listed_in(const Publication& publication) {
  return static_cast<int>(std::ranges::count_if(publication.gpus, is_whole_gpu));
}

// For an alert whose GPU is no longer listed: another card is in its place, or it was a MIG instance that has gone.
bool is_replaced(const Alert& alert, const Publication& publication) {
  const auto may_be_it = [&](const diagnose::GpuStatus& other) {
    return is_unreadable(other) && other.gpu->uuid.empty();
  };
  return gpus_listed_in(publication) >= alert.gpus_listed.value_or(1) &&
         std::ranges::none_of(publication.gpus, may_be_it);
}

// For an alert that was stored with no count.
int gpus_once_listed(const Alert& alert, const Publication& publication) {
  const auto is_its = [&](const diagnose::GpuStatus& status) { return alert.covers(*status.gpu); };
  const bool is_of_health = alert.driver_load || alert.name == name_of(FindingId::GpuLost);
  const bool has_vanished = is_of_health && !alert.gpu_ids.empty() && std::ranges::none_of(publication.gpus, is_its);
  return gpus_listed_in(publication) + (has_vanished ? 1 : 0);
}

std::vector<RuleMatch> matches_of(const AlertRule& rule, const Publication& publication) {
  std::vector<RuleMatch> matches;
  if (!rule.threshold && !rule.finding && !publication.driver_trouble.empty()) matches.emplace_back();
  if (!rule.threshold) {
    for (const Finding& finding : publication.findings) {
      if (finding.id == rule.finding && finding.severity >= rule.least && !finding.suspected)
        matches.push_back({.gpus = finding.gpus, .cause = finding.cause, .finding = &finding});
    }
    return matches;
  }
  for (const diagnose::GpuStatus& status : publication.gpus) {
    const auto value = status.value(rule.threshold->metric);
    if (!value || !rule.threshold->is_met_by(*value)) continue;
    matches.push_back({.gpus = {status.gpu}, .reading = *value});
  }
  return matches;
}

Wording wording_of(const AlertRule& rule, const RuleMatch& match, const Publication& publication) {
  if (match.finding != nullptr) return view::wording_of(*match.finding);
  if (!rule.threshold) {
    return {"The GPU driver does not start, so no new job can use its GPUs.",
            {publication.driver_trouble},
            {"'gpuwhy doctor' looks further."}};
  }
  const Threshold& threshold = *rule.threshold;
  return {sprint("{} is {}, and has been {}{}.", info(threshold.metric).name, rounded(threshold.metric, match.reading),
                 threshold.phrase(), rule.lasting > 0s ? " for " + human_duration(to_seconds(rule.lasting)) : "")};
}

std::vector<std::string> printable_all(std::vector<std::string> texts) {
  for (std::string& text : texts) text = printable(text);
  return texts;
}

Severity severity_of(const AlertRule& rule, const RuleMatch& match) {
  const Severity found = match.finding != nullptr ? match.finding->severity : Severity::Warning;
  return rule.severity.value_or(std::max(found, Severity::Warning));
}

Alert alert_for(const AlertRule& rule, const RuleMatch& match, const std::vector<EntityPtr>& gpus,
                const Publication& publication) {
  const Wording words = wording_of(rule, match, publication);
  Alert alert{.name = rule.name,
              .cause = std::string(name_of(match.cause)),
              .severity = severity_of(rule, match),
              .host = printable(gpus.empty() || gpus.front()->host.empty() ? publication.host : gpus.front()->host),
              .gpus = gpus.empty() ? "" : gpus_label(gpus),
              .summary = printable(words.summary),
              .evidence = printable_all(words.evidence),
              .advice = printable_all(words.advice),
              .started = std::chrono::floor<std::chrono::milliseconds>(publication.time),
              .gpus_listed = gpus_listed_in(publication)};
  if (match.finding != nullptr) alert.facts = match.finding->facts;
  if (match.finding != nullptr && gpus.empty()) alert.host = printable(publication.host_of(*match.finding));
  if (match.finding != nullptr && stands_until_reset(*match.finding)) alert.driver_load = publication.driver_load;
  std::vector<const diagnose::GpuStatus*> statuses;
  for (const EntityPtr& gpu : gpus) {
    alert.gpu_ids.push_back(gpu->id);
    alert.gpu_labels.push_back(gpu_label(*gpu));
    if (const diagnose::GpuStatus* status = publication.find(gpu->id)) statuses.push_back(status);
  }
  alert.jobs = jobs_on(statuses, alert.facts.number(Fact::Pid));
  if (!alert.jobs.empty()) {
    alert.owner = alert.jobs.front().owner;
    alert.user = alert.jobs.front().user;
  }
  return alert;
}

// Two servers may share a GPU, and a server's GPUs may not be known.
bool is_at_the_same_place(const Alert& alert, const RuleMatch& match, const std::string& server) {
  if (!server.empty() && !alert.server().empty()) return server == alert.server();
  if (match.gpus.empty()) return alert.gpu_ids.empty() && server == alert.server();
  return std::ranges::any_of(match.gpus, [&](const EntityPtr& gpu) { return alert.covers(*gpu); });
}

}  // namespace

// A finding may spread to more GPUs, or lose some. Those that a firing alert does not have get one of their own. So
// does a finding that has become more severe, since some receivers are told only of that.
void Alerter::take(const AlertRule& rule, const RuleMatch& match, const Publication& publication) {
  std::vector<EntityPtr> untold = match.gpus;
  bool told = false;
  Entry* pending = nullptr;
  const std::string server = match.finding != nullptr ? match.finding->facts.text(Fact::ServerId) : "";
  for (Entry& entry : entries_) {
    const auto is_covered = [&](const EntityPtr& gpu) { return entry.alert.covers(*gpu); };
    if (entry.alert.name != rule.name || entry.alert.cause != name_of(match.cause) ||
        !is_at_the_same_place(entry.alert, match, server))
      continue;
    if (!entry.fired) {
      if (pending == nullptr) pending = &entry;
      continue;
    }
    entry.is_seen = true;
    if (entry.alert.severity < severity_of(rule, match)) continue;
    if (match.finding != nullptr && stands_until_reset(*match.finding))
      entry.alert.driver_load = publication.driver_load;
    std::erase_if(untold, is_covered);
    if (!server.empty() && server == entry.alert.server()) untold.clear();
    told = true;
  }
  if (told && untold.empty()) return;
  if (pending == nullptr) pending = &entries_.emplace_back();
  pending->alert = alert_for(rule, match, untold, publication);
  pending->is_seen = true;
}

// A reading that is missing is not one that is back to normal.
bool Alerter::cannot_tell(const AlertRule& rule, const Entry& entry, const Publication& publication) const {
  if (!publication.has_readings || (entry.is_from_before && !rule.threshold && watched_ < rule.warm_up)) return true;
  // Some are only suspected for a while after a start, as a fabric that has not come up.
  const auto is_suspected = [&](const Finding& finding) {
    const auto is_covered = [&](const EntityPtr& gpu) { return entry.alert.covers(*gpu); };
    return finding.suspected && finding.id == rule.finding && std::ranges::any_of(finding.gpus, is_covered);
  };
  if (entry.is_from_before && std::ranges::any_of(publication.findings, is_suspected)) return true;
  if (const auto* server = publication.find_server(entry.alert.facts); server != nullptr && server->is_down)
    return true;
  return std::ranges::any_of(entry.alert.gpu_ids, [&](const std::string& id) {
    const diagnose::GpuStatus* status = publication.find(id);
    if (status == nullptr) return !is_replaced(entry.alert, publication);
    if (status->health != Health::Ok) return is_unreadable(*status);
    // A new process has not seen this job work, and would never find that it has stopped.
    if (entry.is_from_before && rule.finding == FindingId::WorkStopped) return status->state == State::Held;
    return rule.threshold && status->missing.contains(rule.threshold->metric);
  });
}

bool Alerter::has_ended(const AlertRule& rule, Entry& entry, const Publication& publication) const {
  if (entry.is_seen) entry.is_from_before = false;
  if (entry.is_seen || (entry.fired && cannot_tell(rule, entry, publication))) {
    entry.lapse = {};
    return false;
  }
  entry.lapse += publication.span;
  return entry.fired ? entry.lapse > rule.clear_after : rule.threshold || entry.lapse > kLongestLapse;
}

std::vector<Alert> Alerter::observe(const std::vector<AlertRule>& rules, const Publication& publication) {
  if (publication.has_readings) watched_ += publication.span;
  for (Entry& entry : entries_) {
    entry.is_seen = false;
    entry.held += publication.span;
    if (!entry.alert.gpus_listed && !publication.gpus.empty())
      entry.alert.gpus_listed = gpus_once_listed(entry.alert, publication);
  }
  for (const AlertRule& rule : rules) {
    for (const RuleMatch& match : matches_of(rule, publication)) take(rule, match, publication);
  }
  std::vector<Alert> changes;
  std::vector<Entry> kept;
  for (Entry& entry : entries_) {
    Alert& alert = entry.alert;
    if (!entry.fired || !entry.clock_step) entry.clock_step = publication.clock_step;
    const auto rule = std::ranges::find(rules, alert.name, &AlertRule::name);
    if (rule == rules.end() || has_ended(*rule, entry, publication)) {
      alert.ended = std::max(publication.time, alert.started);
      alert.lasted =
          std::max(publication.time - (publication.clock_step - *entry.clock_step) - alert.started, entry.held);
      if (entry.fired) changes.push_back(alert);
      continue;
    }
    if (!entry.fired && entry.is_seen && entry.held >= rule->lasting) {
      entry.fired = true;
      entry.held = {};
      changes.push_back(alert);
    }
    kept.push_back(std::move(entry));
  }
  entries_ = std::move(kept);
  return changes;
}

void Alerter::add_standing_faults(Publication& publication) {
  for (Entry& entry : entries_) {
    std::optional<std::string>& load = entry.alert.driver_load;
    if (!entry.fired || !load) continue;
    if (load->empty()) load = publication.driver_load;
    if (new_job_works(entry.alert, publication)) entry.worked += publication.span;
    if (load != publication.driver_load || entry.worked >= kWorkThatShowsAReset) {
      load.reset();
    } else {
      add_fault_of(entry.alert, publication);
    }
  }
}

void Alerter::restore(const std::vector<Alert>& alerts) {
  for (const Alert& alert : alerts) entries_.push_back({.alert = alert, .fired = true, .is_from_before = true});
}

void Alerter::expect_fresh_findings() {
  watched_ = {};
  for (Entry& entry : entries_) entry.is_from_before = true;
}

void Alerter::take_gpus_as_reset() {
  for (Entry& entry : entries_) entry.alert.driver_load.reset();
}

std::vector<Alert> Alerter::firing() const {
  std::vector<Alert> alerts;
  for (const Entry& entry : entries_) {
    if (entry.fired) alerts.push_back(entry.alert);
  }
  return alerts;
}

}  // namespace gpuwhy::publish
