#include "publish/alerts/alerter.h"

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "view/wording/wording.h"

namespace gpuwhy::publish {
namespace {

// Findings that are withdrawn for a moment do not start a rule's time again. A threshold must hold throughout.
constexpr Duration kLongestLapse = 20s;

const diagnose::GpuStatus* status_of(const std::string& id, const Publication& publication) {
  const auto found =
      std::ranges::find(publication.gpus, id, [](const diagnose::GpuStatus& status) { return status.gpu->id; });
  return found == publication.gpus.end() ? nullptr : &*found;
}

std::vector<RuleMatch> matches_of(const AlertRule& rule, const Publication& publication) {
  std::vector<RuleMatch> matches;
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

Wording wording_of(const AlertRule& rule, const RuleMatch& match) {
  if (match.finding != nullptr) return view::wording_of(*match.finding);
  const Threshold& threshold = *rule.threshold;
  return {sprint("{} is {}, and has been {}{}.", info(threshold.metric).name, rounded(threshold.metric, match.reading),
                 threshold.phrase(), rule.lasting > 0s ? " for " + human_duration(to_seconds(rule.lasting)) : "")};
}

std::vector<std::string> printable_all(std::vector<std::string> texts) {
  for (std::string& text : texts) text = printable(text);
  return texts;
}

Alert alert_for(const AlertRule& rule, const RuleMatch& match, const std::vector<EntityPtr>& gpus,
                const Publication& publication) {
  const Wording words = wording_of(rule, match);
  const Severity found = match.finding != nullptr ? match.finding->severity : Severity::Warning;
  Alert alert{.name = rule.name,
              .cause = std::string(name_of(match.cause)),
              .severity = rule.severity.value_or(std::max(found, Severity::Warning)),
              .host = printable(gpus.empty() || gpus.front()->host.empty() ? publication.host : gpus.front()->host),
              .gpus = gpus.empty() ? "" : gpus_label(gpus),
              .summary = printable(words.summary),
              .evidence = printable_all(words.evidence),
              .advice = printable_all(words.advice),
              .started = publication.time};
  if (match.finding != nullptr) alert.facts = match.finding->facts;
  for (const EntityPtr& gpu : gpus) alert.gpu_ids.push_back(gpu->id);
  const diagnose::GpuStatus* status = gpus.empty() ? nullptr : status_of(gpus.front()->id, publication);
  if (status != nullptr && !status->processes.empty()) {
    alert.owner = printable(status->processes.front().described().belongs_to.label());
    alert.user = printable(status->processes.front().described().user);
  } else if (status != nullptr && !status->allocations.empty()) {
    alert.owner = printable(status->allocations.front()->belongs_to.label());
  }
  return alert;
}

bool covers(const Alert& alert, const std::string& gpu_id) { return std::ranges::count(alert.gpu_ids, gpu_id) > 0; }

}  // namespace

// A finding may spread to more GPUs, or lose some. Those that a firing alert does not have get one of their own.
void Alerter::take(const AlertRule& rule, const RuleMatch& match, const Publication& publication) {
  std::vector<EntityPtr> untold = match.gpus;
  bool told = false;
  Entry* pending = nullptr;
  for (Entry& entry : entries_) {
    const auto is_covered = [&](const EntityPtr& gpu) { return covers(entry.alert, gpu->id); };
    const bool same_place =
        match.gpus.empty() ? entry.alert.gpu_ids.empty() : std::ranges::any_of(match.gpus, is_covered);
    if (entry.alert.name != rule.name || entry.alert.cause != name_of(match.cause) || !same_place) continue;
    if (entry.fired) {
      entry.last_seen = publication.time;
      std::erase_if(untold, is_covered);
      told = true;
    } else if (pending == nullptr) {
      pending = &entry;
    }
  }
  if (told && untold.empty()) return;
  if (pending == nullptr) pending = &entries_.emplace_back(Entry{.first_seen = publication.time});
  pending->alert = alert_for(rule, match, untold, publication);
  pending->last_seen = publication.time;
}

// A reading that is missing is not one that is back to normal.
bool Alerter::cannot_tell(const AlertRule& rule, const Entry& entry, const Publication& publication) const {
  const bool from_before = entry.first_seen < *watching_since_;
  if (from_before && !rule.threshold && publication.time - *watching_since_ < rule.warm_up) return true;
  return std::ranges::any_of(entry.alert.gpu_ids, [&](const std::string& id) {
    const diagnose::GpuStatus* status = status_of(id, publication);
    if (status == nullptr || status->health == Health::Asleep) return false;
    if (status->health != Health::Ok) return true;
    // A new process has not seen this job work, and would never find that it has stopped.
    if (from_before && rule.finding == FindingId::WorkStopped) return status->state == State::Held;
    return rule.threshold && status->missing.contains(rule.threshold->metric);
  });
}

std::vector<Alert> Alerter::observe(const std::vector<AlertRule>& rules, const Publication& publication) {
  const Time now = publication.time;
  if (!watching_since_) watching_since_ = now;
  for (const AlertRule& rule : rules) {
    for (const RuleMatch& match : matches_of(rule, publication)) take(rule, match, publication);
  }
  std::vector<Alert> changes;
  std::vector<Entry> kept;
  for (Entry& entry : entries_) {
    const auto rule = std::ranges::find(rules, entry.alert.name, &AlertRule::name);
    const bool has_rule = rule != rules.end();
    if (entry.last_seen == now) entry.first_seen = std::max(entry.first_seen, *watching_since_);
    if (has_rule && entry.fired && entry.last_seen != now && cannot_tell(*rule, entry, publication))
      entry.last_seen = now;
    const Duration lapse = std::chrono::abs(now - entry.last_seen);
    if (!has_rule || lapse > (entry.fired ? rule->clear_after : rule->threshold ? 0s : kLongestLapse)) {
      entry.alert.ended = std::max(now, entry.alert.started);
      if (entry.fired) changes.push_back(entry.alert);
      continue;
    }
    if (!entry.fired && lapse == 0s && now - entry.first_seen >= rule->lasting) {
      entry.fired = true;
      changes.push_back(entry.alert);
    }
    kept.push_back(std::move(entry));
  }
  entries_ = std::move(kept);
  return changes;
}

void Alerter::restore(const std::vector<Alert>& alerts) {
  for (const Alert& alert : alerts) entries_.push_back({.alert = alert, .fired = true});
}

std::vector<Alert> Alerter::firing() const {
  std::vector<Alert> alerts;
  for (const Entry& entry : entries_) {
    if (entry.fired) alerts.push_back(entry.alert);
  }
  return alerts;
}

}  // namespace gpuwhy::publish
