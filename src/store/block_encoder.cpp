#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "store/block.h"
#include "store/kernel_codec.h"
#include "store/stack_codec.h"
#include "store/varints.h"
#include "store/wire.h"

namespace gpuwhy::store {
namespace {

using protozero::pbf_writer;

struct Column {
  Varints samples;
  Varints offsets;
  Varints spans;
  Varints absences;
  Varints values;
  // Most sensors are coarser than their metric's decimals. All the values are multiples of `step`, 10^spare_decimals.
  int64_t step = 1000;
  int spare_decimals = 3;

  void add(const Reading& reading, int64_t position, Time sample_time) {
    samples.add_delta(position);
    offsets.add_delta((reading.time - sample_time).count());
    spans.add_delta(reading.span.count());
    absences.add(static_cast<uint64_t>(reading.absence));
    if (!reading.present()) return;
    const int64_t value = to_fixed(reading.value, info(reading.metric).decimals);
    values.add_delta(value);
    for (; step > 1 && value % step != 0; step /= 10) --spare_decimals;
  }
};

struct Track {
  EntityPtr entity;
  Varints samples;
  Varints health;
  std::vector<Column> columns;
  std::array<uint8_t, static_cast<size_t>(Metric::Count)> slots{};  // each metric's position in `columns` plus one
  std::vector<std::pair<int64_t, std::shared_ptr<const Summary>>> summaries;
  std::vector<std::string> stacks;   // encoded
  std::vector<std::string> kernels;  // likewise

  void add(const std::vector<Reading>& readings, int64_t position, Time sample_time) {
    // All the new columns in one allocation.
    size_t count = columns.size();
    for (const Reading& reading : readings) {
      if (uint8_t& slot = slots[static_cast<size_t>(reading.metric)]; slot == 0) slot = static_cast<uint8_t>(++count);
    }
    columns.resize(count);
    for (const Reading& reading : readings)
      columns[slots[static_cast<size_t>(reading.metric)] - 1].add(reading, position, sample_time);
  }
};

void add_entity(pbf_writer& parent, uint32_t entity_field, const Entity& entity) {
  pbf_writer message(parent, entity_field);
  message.add_enum(wire::kKind, static_cast<int32_t>(entity.kind));
  for (const auto& [field, member] : wire::kEntityTexts) {
    if (!(entity.*member).empty()) message.add_string(field, entity.*member);
  }
  if (!entity.job.empty()) message.add_string(wire::kEntityJob, entity.job.text());
  for (const auto& [field, member] : wire::kEntityNumbers) {
    if (entity.*member) message.add_sint32(field, *(entity.*member));
  }
  for (const auto& [field, member] : wire::kEntityLists) {
    message.add_packed_sint32(field, (entity.*member).begin(), (entity.*member).end());
  }
  if (entity.graphics_only) message.add_bool(wire::kGraphicsOnly, true);
  if (entity.started) message.add_sint64(wire::kStarted, entity.started->time_since_epoch().count());
  for (const auto& [field, member] : wire::kEntityMaps) {
    for (const auto& [name, text] : entity.*member) {
      pbf_writer pair(message, field);
      pair.add_string(wire::kDetailName, name);
      pair.add_string(wire::kDetailText, text);
    }
  }
  for (const std::string& gpu : entity.gpus) message.add_string(wire::kServerGpu, gpu);
  pbf_writer owner(message, wire::kOwner);  // left out if it stays empty
  for (uint32_t i = 0; i < wire::kOwnerTexts.size(); ++i) {
    if (const std::string& text = entity.belongs_to.*wire::kOwnerTexts[i]; !text.empty()) owner.add_string(i + 1, text);
  }
}

void add_column(pbf_writer& track, Metric metric, const Column& column) {
  pbf_writer message(track, wire::kColumn);
  message.add_string(wire::kMetric, info(metric).name.data(), info(metric).name.size());
  message.add_sint32(wire::kDecimals, info(metric).decimals - column.spare_decimals);
  column.samples.write(message, wire::kColumnSamples);
  column.offsets.write_unless_all_zero(message, wire::kOffsets);
  column.spans.write_unless_all_zero(message, wire::kSpans);
  column.absences.write_unless_all_zero(message, wire::kAbsences);
  if (column.step == 1) return column.values.write(message, wire::kValues);
  column.values.divided_by(column.step).write(message, wire::kValues);
}

int64_t micros(double seconds) { return from_seconds(std::max(seconds, 0.0)).count(); }

void add_fact(pbf_writer& finding, Fact fact, const FactValue& value) {
  pbf_writer message(finding, wire::kFact);
  message.add_string(wire::kFactName, std::string(name_of(fact)));
  if (const auto* number = std::get_if<double>(&value.value)) {
    message.add_packed_double(wire::kFactNumbers, number, number + 1);
  } else if (const auto* text = std::get_if<std::string>(&value.value)) {
    message.add_string(wire::kFactTexts, *text);
  } else if (const auto* numbers = std::get_if<FactValue::Numbers>(&value.value)) {
    message.add_packed_double(wire::kFactNumbers, numbers->begin(), numbers->end());
    message.add_bool(wire::kFactIsList, true);
  } else {
    for (const std::string& item : std::get<FactValue::Texts>(value.value)) message.add_string(wire::kFactTexts, item);
    message.add_bool(wire::kFactIsList, true);
  }
}

void add_finding(pbf_writer& summary, const KeptFinding& finding) {
  pbf_writer message(summary, wire::kFinding);
  const auto add_each = [&](uint32_t field, const std::vector<std::string>& texts) {
    for (const std::string& text : texts) message.add_string(field, text);
  };
  message.add_string(wire::kFindingId, std::string(name_of(finding.id)));
  message.add_string(wire::kFindingCause, std::string(name_of(finding.cause)));
  message.add_int32(wire::kSeverity, static_cast<int>(finding.severity));
  message.add_int32(wire::kConfidence, static_cast<int>(finding.confidence));
  message.add_string(wire::kFindingJob, finding.job.text());
  add_each(wire::kWaitingGpu, finding.waiting_gpus);
  add_each(wire::kOddGpu, finding.odd_gpus);
  message.add_sint64(wire::kFindingStart, finding.start.time_since_epoch().count());
  message.add_sint64(wire::kFindingEnd, finding.end.time_since_epoch().count());
  message.add_sint64(wire::kLost, micros(finding.seconds_lost));
  message.add_sint64(wire::kWaited, micros(finding.seconds_waited));
  if (finding.speedup) message.add_sint64(wire::kSpeedup, to_fixed(*finding.speedup, wire::kSpeedupDecimals));
  if (finding.wording) {
    message.add_string(wire::kFindingSummary, finding.wording->summary);
    add_each(wire::kEvidence, finding.wording->evidence);
    add_each(wire::kAdvice, finding.wording->advice);
  }
  for (const auto& [fact, value] : finding.facts.all()) add_fact(message, fact, value);
  for (const HotSpot& spot : finding.where) message.add_message(wire::kWhere, encode_hot_spot(spot));
}

void add_usage(pbf_writer& summary, const UsageShare& share) {
  pbf_writer message(summary, wire::kUsage);
  message.add_string(wire::kParty, share.party);
  if (share.who) add_entity(message, wire::kWho, *share.who);
  message.add_string(wire::kUsageCause, share.cause);
  message.add_sint64(wire::kUsageTime, micros(share.seconds));
  if (share.joules) message.add_sint64(wire::kMillijoules, to_fixed(*share.joules, wire::kJouleDecimals));
}

void add_summary(pbf_writer& track, int64_t position, const Summary& summary) {
  pbf_writer message(track, wire::kSummary);
  message.add_uint64(wire::kSummarySample, position);
  Varints states;
  for (const double seconds : summary.states) states.add(micros(seconds));
  states.write(message, wire::kStates);
  message.add_uint64(wire::kTicks, summary.ticks);
  message.add_uint64(wire::kUtilizationReadings, summary.utilization_readings);
  Varints work_pattern;
  for (const auto member : wire::kRhythmSeconds) work_pattern.add(micros(summary.work_pattern.*member));
  work_pattern.write(message, wire::kRhythmTimes);
  message.add_int32(wire::kGaps, summary.work_pattern.gaps);
  message.add_bool(wire::kWorked, summary.work_pattern.worked);
  for (const KeptFinding& finding : summary.findings) add_finding(message, finding);
  for (const UsageShare& share : summary.usage) add_usage(message, share);
  if (summary.kind != Summary::Kind::Stretch) message.add_enum(wire::kSummaryKind, static_cast<int32_t>(summary.kind));
}

void add_track(pbf_writer& block, const Track& track) {
  pbf_writer message(block, wire::kTrack);
  add_entity(message, wire::kEntity, *track.entity);
  track.samples.write(message, wire::kTrackSamples);
  track.health.write(message, wire::kHealth);
  for (size_t metric = 0; metric < track.slots.size(); ++metric) {
    if (const uint8_t slot = track.slots[metric]; slot != 0)
      add_column(message, static_cast<Metric>(metric), track.columns[slot - 1]);
  }
  for (const auto& [position, summary] : track.summaries) add_summary(message, position, *summary);
  for (const std::string& stacks : track.stacks) message.add_message(wire::kStacks, stacks);
  for (const std::string& kernels : track.kernels) message.add_message(wire::kKernels, kernels);
}

void add_event(pbf_writer& block, size_t position, const Event& event) {
  pbf_writer message(block, wire::kEvent);
  message.add_uint64(wire::kEventSample, position);
  message.add_enum(wire::kEventKind, static_cast<int32_t>(event.kind));
  message.add_sint64(wire::kEventTime, event.time.time_since_epoch().count());
  message.add_string(wire::kEventEntity, event.entity);
  message.add_sint64(wire::kEventCode, event.code);
  message.add_string(wire::kEventText, event.text);
}

}  // namespace

struct BlockEncoder::Parts {
  EncodedBlock extent;
  size_t items = 0;
  Varints times;
  Varints spans;
  std::vector<Track> tracks;
  std::map<std::string_view, size_t> latest_tracks;  // by id
  std::vector<std::pair<size_t, Event>> events;
  StackEncoder stacks;

  Track& track_of(const EntityPtr& entity) {
    const auto [slot, is_new] = latest_tracks.try_emplace(entity->id, tracks.size());
    if (is_new || (tracks[slot->second].entity != entity && *tracks[slot->second].entity != *entity)) {
      slot->second = tracks.size();
      tracks.push_back({entity});
    }
    return tracks[slot->second];
  }
};

BlockEncoder::BlockEncoder(bool simulated, TimeBase time_base)
    : simulated_(simulated), time_base_(time_base), parts_(std::make_unique<Parts>()) {}

BlockEncoder::~BlockEncoder() = default;

bool BlockEncoder::empty() const { return parts_->extent.samples == 0; }
size_t BlockEncoder::items() const { return parts_->items; }
Time BlockEncoder::first() const { return parts_->extent.first; }
Time BlockEncoder::last() const { return parts_->extent.last; }

void BlockEncoder::add(const Sample& sample) {
  Parts& parts = *parts_;
  if (empty()) parts.extent = {.start = sample.time - sample.span, .first = sample.time};
  parts.extent.last = sample.time;
  const auto position = static_cast<int64_t>(parts.extent.samples++);
  parts.times.add_delta(sample.time.time_since_epoch().count());
  parts.spans.add_delta(sample.span.count());
  parts.items += 1 + sample.observations.size() + sample.events.size();
  for (const Observation& observation : sample.observations) {
    Track& track = parts.track_of(observation.entity);
    track.samples.add_delta(position);
    track.health.add(static_cast<uint64_t>(observation.health));
    track.add(observation.readings, position, sample.time);
    if (observation.summary) track.summaries.emplace_back(position, observation.summary);
    parts.items += observation.readings.size();
    if (!observation.kernels.empty()) {
      track.kernels.push_back(encode_kernels(observation.kernels, position));
      parts.items += items_in(observation.kernels);
    }
    if (!observation.stacks) continue;
    track.stacks.push_back(parts.stacks.encode(*observation.stacks, position, sample.time));
    parts.items += observation.stacks->samples.size();
  }
  for (const Event& event : sample.events) parts.events.emplace_back(position, event);
}

EncodedBlock BlockEncoder::take() {
  const auto parts = std::exchange(parts_, std::make_unique<Parts>());
  std::string bytes;
  pbf_writer message(bytes);
  parts->times.write(message, wire::kSampleTimes);
  parts->spans.write(message, wire::kSampleSpans);
  for (Track& track : parts->tracks) {
    add_track(message, track);
    track.columns = std::vector<Column>();  // so that a large block is not held twice
  }
  for (const auto& [position, event] : parts->events) add_event(message, position, event);
  parts->stacks.add_tables(message);
  if (simulated_) message.add_bool(wire::kSimulated, true);
  if (time_base_ != TimeBase::Utc) message.add_enum(wire::kTimeBase, static_cast<int32_t>(time_base_));

  pbf_writer(parts->extent.bytes).add_message(wire::kRecordingBlock, bytes);
  return std::move(parts->extent);
}

std::string encode_block(const Block& block) {
  BlockEncoder encoder(block.simulated, block.time_base);
  for (const Sample& sample : block.samples) encoder.add(sample);
  return encoder.take().bytes;
}

}  // namespace gpuwhy::store
